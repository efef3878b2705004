"""Small runs of one task, written so that the right verdict is plain."""

from oat import Call, Run, Step

FIND = Call("find_order", {"order": "A17"}, "order A17: a lamp, paid by card_1")
POLICY = Call("get_policy", {}, "Refunds go to the card that paid.")
REFUND = Call("refund_order", {"order": "A17", "card": "card_1"}, "refunded")
WRONG_REFUND = Call("refund_order", {"order": "A17", "card": "card_2"}, "refunded")


def run(name, *moves, success=None, task_id="t", task="Refund order A17."):
    """A move is a call, a message, or a message and the reply to it."""
    steps = []
    for source, move in enumerate(moves):
        if isinstance(move, Call):
            steps.append(Step(source, calls=[move]))
        else:
            text, reply = (move, "") if isinstance(move, str) else move
            steps.append(Step(source, text=text, reply=reply))
    return Run(id=name, task_id=task_id, task=task, success=success, steps=steps)


def good(count, **fields):
    return [run(f"good-{number}", FIND, POLICY, REFUND, "It is refunded.", **fields) for number in range(count)]


def wrong_card(name="odd", **fields):
    return run(name, FIND, POLICY, WRONG_REFUND, "It is refunded.", **fields)
