"""The lines of the simulated agent and customer. Each is drawn at random and filled in from the task."""

SYSTEM = (
    "You are the support agent of a simulated shop. Identify the customer, look up the order, "
    "and get a clear yes before you change anything. Say only what the tools have shown you."
)

OPENINGS = ("", "Hello. ", "Hi there. ", "Good morning. ", "I need some help. ", "A quick one: ")
REQUESTS = {
    "cancel": (
        "Please cancel the order with the {product} and refund my {method}.",
        "I no longer need the {product}. Cancel that whole order, money back to my {method}.",
        "The order with the {product} was a mistake. Can you stop it and refund the {method}?",
    ),
    "return": (
        "I want to return the {product}, with the refund on my {method}.",
        "The {product} is not what I hoped for. Please take it back and refund my {method}.",
        "Can I send back the {product}? Put the money on my {method}.",
    ),
    "exchange": (
        "I would like to exchange my {product} for the {wanted} one.",
        "Can you swap the {product} I received for the {wanted} version?",
        "I chose the wrong {product}. I need the {wanted} one instead.",
    ),
    "redirect": (
        "Please send the order with the {product} to pickup point {point}.",
        "I am moving, so the {product} should go to pickup point {point}.",
        "Can I collect the {product} at {point} instead?",
    ),
    "total": (
        "How much did I pay for the whole order with the {product}?",
        "What was the total of the order that had the {product} in it?",
        "I need the full amount of my {product} order for my records.",
    ),
}
GIVE_ID = ("My customer id is {customer}.", "It is customer {customer}.", "The account is {customer}.")
GIVE_ORDER = ("The order is {order}.", "That is order {order}.")
YES = ("Yes.", "Yes, go ahead.", "That is right, please do.", "Correct.", "Yes please.")
THANKS = ("Thanks, that is all.", "Great, thank you.", "Nothing else, thanks.", "Good. That was all I needed.")

ASK_ID = (
    "I can help with that. What is your customer id?",
    "Of course. May I have your customer id first?",
    "Please give me your customer id, so that I can find the order.",
)
THINKING = ("", "", "", "Let me check.", "One moment.", "I will look that up.")
PLANS = {
    "cancel": "cancel order {order} and refund your {method}",
    "return": "return the {product} from order {order} and refund your {method}",
    "exchange": "exchange the {product} in order {order} for the {wanted} one",
    "redirect": "send order {order} to pickup point {point}",
}
CONFIRM = ("I can {plan}. Shall I go ahead?", "To confirm: I will {plan}. Is that right?", "May I {plan}?")
RESULTS = {
    "cancel": ("Order {order} is cancelled, and the refund is on its way.", "I have cancelled order {order}."),
    "return": ("The return of the {product} is booked.", "Done. You will be refunded once the {product} arrives."),
    "exchange": ("The exchange is booked.", "Done. The {wanted} {product} will be sent to you."),
    "redirect": ("Order {order} will go to the new pickup point.", "I have changed the pickup point."),
    "total": ("Order {order} came to ${total}.", "The total for that order was ${total}."),
}
ANYTHING_ELSE = ("", " Is there anything else?", " Can I help with anything more?")
GOODBYE = ("You are welcome. Goodbye.", "Glad to help. Have a good day.", "Thank you for shopping with us.")
GIVE_UP = (
    "I am sorry, I cannot help with that here. Please try again later.",
    "That does not seem to be possible. Please write to the shop instead.",
)
