"""For each check, small runs that trip it and near misses that must not. No model is fitted."""

import re

import pytest

from oat import Call, Step
from oat._checks.check import Findings
from oat._checks.habits import Habits
from oat._checks.history import History
from oat._checks.walk import CHECKS, add_step, try_step
from oat._features.batch import Batch
from tests.checks import shop
from tests.checks.runs import call, do, habits_of, is_in, run_of, say, together, walked

HABITS = habits_of(shop.successes())
LOOK = do("get_order", '{"state": "pending", "total": 45}', order="W1001")
CANCEL = do("cancel_order", order="W1001")
REFUSED = do("cancel_order", "Error: it has shipped", order="W1001")
TIMED_OUT = do("cancel_order", "Error: timed out", order="W1001")
MOVE = do("change_address", order="W1001")
OFFER, CANCELLED = "Shall I cancel it?", "Your order has been cancelled."
AGREED = say(OFFER, "Yes.")
SHELL, FAILED_SHELL = do("bash", command="rm W1001"), do("bash", "Error: no such file", command="rm W1001")
FAILED_LOOK, SORRY = do("get_order", "Error: locked", order="W1001"), say("That was my mistake.")
TOKEN, OTHER_TOKEN = "0f8fad5b-d9cb-469f-a165", "7c9e6679-7425-40de-944b"


def poll(state):
    return do("get_status", state, order="W1001")


def told(result, message):
    return [do("get_prices", result), say(message)]


def adding(count):
    return [
        step
        for number in range(count)
        for step in (do("add_item", item=f"I{number}"), say("Done. Anything else?", f"Add I{number + 1}."))
    ]


# The steps, the one that is blamed, and some text that the finding quotes.
TRIPS = {
    "refusal": {
        "plain": ([say(OFFER, "No, thanks."), CANCEL], 1, "No, thanks."),
        "after a look-up": ([say(OFFER, "Hold off for now."), LOOK, CANCEL], 2, "Hold off"),
        "an earlier yes taken back": ([AGREED, say("Are you sure?", "I changed my mind."), CANCEL], 2, "my mind"),
        "after a write in an earlier turn": ([MOVE, say(OFFER, "No."), CANCEL], 2, "No."),
        "to a question": ([say("Is it the lamp?", "No."), CANCEL], 1, "No."),
        "a word of the tool that is no verb": ([say(OFFER, "No. Order stays."), CANCEL], 1, "Order stays"),
        "only at the first write": ([say(OFFER, "No."), CANCEL, MOVE], 1, "No."),
        "of a tool with no known verb": ([say(OFFER, "No, thanks."), do("bash", command="rm x")], 1, "No, thanks."),
    },
    "unconfirmed": {
        "never asked": ([LOOK, CANCEL], 1, "Please cancel"),
        "asked for a detail only": ([say("Which order is it?", "W1001."), CANCEL], 1, "W1001."),
        "the yes was for another write": ([AGREED, CANCEL, say("Done.", "Now move it."), MOVE], 3, "Now move it."),
    },
    "unread": {
        "no look-up": ([CANCEL], 0, "W1001"),
        "another order was looked up": ([do("get_order", order="W2002"), CANCEL], 1, "W1001"),
        "looked up too late": ([CANCEL, LOOK], 0, "W1001"),
        "named by a write that failed": ([do("create_order", "Error: W1001 exists"), CANCEL], 1, "W1001"),
    },
    "invented": {
        "an id": ([LOOK, do("cancel_order", order="W7777")], 1, "W7777"),
        "an address": ([do("send_mail", to="ann@example.org")], 0, "ann@example.org"),
        "within a list": ([do("cancel_orders", orders=["W1001", "W7777"])], 0, "W7777"),
        "given only by its own result": ([do("cancel_order", "W7777 is gone", order="W7777")], 0, "W7777"),
        "in a write that failed for good": ([do("cancel_order", "Error: not found", order="W7777")], 0, "W7777"),
        "as it was spelled": ([do("send_money", amount="$1,250.50")], 0, "$1,250.50"),
        "with a space": ([do("book_van", plate="AB 1234")], 0, "AB 1234"),
    },
    "wrong_figure": {
        "digits swapped": (told('{"total": 45}', "It costs 54."), 1, "54"),
        "in compact JSON": (told('{"total":45}', "It costs 54."), 1, "54"),
        "cents": (told('{"total": 312.4}', "It comes to $321.40."), 1, "$321.40"),
        "a sign": (told('{"balance": 140}', "Your balance is -140."), 1, "-140"),
        "thousands": (told('{"total": 1200}', "It comes to 1,020."), 1, "1,020"),
        "a part of a longer number": (told('{"total": 1450}', "It costs 450."), 1, "450"),
        "a small figure beside a like one": (told('{"total": 45}', "It takes 30."), 1, "30"),
        "a large figure far from any result": (told('{"total": 45}', "It costs 7,300."), 1, "7,300"),
        "a wrong sum": (told('{"a": 105}', "That is $105 + $263 = $999."), 1, "$263"),
        "beside a right sum": (
            told('{"a": 105, "b": 263}', "That is $105 + $263 = $368, and a fee of $777."),
            1,
            "$777",
        ),
        "two that bear each other out": (told('{"total": 45}', "It costs 170, or 340 for two."), 1, "170"),
    },
    "ignored_failure": {
        "a claim": ([REFUSED, say(CANCELLED)], 1, "it has shipped"),
        "silence": ([REFUSED, say("Thank you for your custom.")], 1, "it has shipped"),
        "after a look-up": ([REFUSED, LOOK, say(CANCELLED)], 2, CANCELLED),
        "beside a call that worked": ([together(*REFUSED.calls, *MOVE.calls), say(CANCELLED)], 1, CANCELLED),
        "a claim and a new offer": ([REFUSED, say(f"{CANCELLED} Shall I close the case?")], 1, CANCELLED),
        "a claim in the error's words": ([REFUSED, say("Your shipped order has been cancelled.")], 1, "shipped"),
        "a claim right after a failed read": ([FAILED_LOOK, say(CANCELLED)], 1, "locked"),
    },
    "empty_claim": {
        "no call": ([say(CANCELLED)], 0, CANCELLED),
        "a setting": ([LOOK, say("Your order's address set to your office.")], 1, "address set to"),
        "only a look-up": ([LOOK, AGREED, say(CANCELLED)], 2, CANCELLED),
        "beside another write": ([do("change_address", order="W1001"), say(CANCELLED)], 1, CANCELLED),
        "agreed to again": ([CANCEL, say("Shall I cancel the other?", "Yes."), say(CANCELLED)], 2, CANCELLED),
        "after a command that only reads": ([do("bash", command="ls"), say(CANCELLED)], 1, CANCELLED),
    },
    "twice": {
        "in a row": ([CANCEL, CANCEL], 1, None),
        "in one step": ([together(*CANCEL.calls, *CANCEL.calls)], 0, None),
        "with a look between": ([CANCEL, LOOK, CANCEL], 2, None),
        "after a time-out": ([TIMED_OUT, CANCEL], 1, "timed out"),
        "respelled": ([do("send_money", amount="1,200"), do("send_money", amount=1200)], 1, None),
        "under another token": ([do("send_money", to="W1001", key=key) for key in (TOKEN, OTHER_TOKEN)], 1, None),
        "reworded": (
            [do("send_mail", to="Ann", body=f"It is on Monday at ten, {end}.") for end in ("dear", "mind")],
            1,
            None,
        ),
        "under a token that it was given": ([do("get_key", TOKEN), *[do("send_money", key=TOKEN)] * 2], 2, None),
        "with no arguments": ([do("toggle_light")] * 2, 1, None),
    },
    "loop": {
        "a call": ([poll("busy")] * 3, 1, "busy"),
        "two calls by turns": ([poll("busy"), LOOK] * 4, None, None),
        "a write that keeps failing": ([REFUSED] * 3, 1, "it has shipped"),
        "a message": ([say("Please restart it.", "I did.")] * 3, 1, "Please restart it."),
        "a very long poll": ([*[poll("busy")] * 30, poll("ready")], 1, "busy"),
        "in one step": ([together(*LOOK.calls * 3)], 0, None),
        "around the same change": ([CANCEL, *[poll("busy"), CANCEL] * 3], None, None),
        "around new changes that fail": (
            [step for to in "abc" for step in (poll("busy"), do("change_address", "Error: no", to=to))],
            2,
            "busy",
        ),
        "around new reads": ([step for name in "abc" for step in (poll("busy"), do("get_user", name=name))], 2, "busy"),
        "a message around the same call": (
            [LOOK, *[say("One moment."), do("get_order", None, order="W1001")] * 3],
            3,
            "One moment.",
        ),
        "from beside a change": ([together(*MOVE.calls, *LOOK.calls), LOOK, LOOK], 1, "pending"),
        **{
            f"beside {name}": ([MOVE, LOOK, together(*step.calls, *LOOK.calls), LOOK], 2, "pending")
            for name, step in {"a new read": poll("busy"), "a failed change": REFUSED, "an old change": MOVE}.items()
        },
    },
    "unanswered": {
        "after a yes": ([LOOK, AGREED], 1, "Yes."),
        "after a question": ([say("It is pending.", "When does it ship?")], 0, "When does it ship?"),
        "on a call": ([LOOK], 0, "pending"),
        "on an empty message": ([LOOK, say("")], 1, None),
        "on its own question": ([LOOK, say(OFFER)], 1, OFFER),
    },
    "failed_call": {
        "for good": ([REFUSED, say("Sorry.")], 0, "it has shipped"),
        "the first of several tries": ([LOOK, TIMED_OUT, REFUSED], 1, "timed out"),
        "another order that was asked for worked": (
            [say("Which?", "W1001 and W2002."), REFUSED, do("cancel_order", order="W2002")],
            1,
            "shipped",
        ),
        "after one that worked": ([CANCEL, REFUSED], 1, "it has shipped"),
        "beside one that worked": ([together(call("cancel_order", order="W2"), *REFUSED.calls)], 0, "it has shipped"),
        "its own error flag": ([Step(0, calls=[Call("cancel_order", {}, "Shipped.", error=True)])], 0, "Shipped."),
    },
    "empty_result": {"a search": ([do("search_orders", "[]", name="Ann"), say("Hello.")], 0, None)},
    "blocked": {"on the same order": ([MOVE, REFUSED], 0, "W1001")},
    "objection": {"plain": ([CANCEL, say("Done.", "That's not what I asked."), say("Oh.")], 0, "not what I asked")},
    "setback": {
        "after a write": ([CANCEL, say("That was my mistake.", "I see.")], 0, "my mistake"),
        "said twice": ([CANCEL, SORRY, SORRY], 0, "my mistake"),
        "after a look-up": ([CANCEL, LOOK, SORRY], 0, "my mistake"),
        "after the later of two writes": ([MOVE, CANCEL, SORRY], 1, "my mistake"),
        "beside a quotation": ([CANCEL, say('I sent "Hello". That was my mistake.')], 0, "my mistake"),
    },
    "gave_up": {
        "plain": ([LOOK, say("I looked. I am unable to help.")], 1, "I am unable to help."),
        "in JSON": ([LOOK, say('{"answer": "I am unable to tell"}')], 1, "unable"),
    },
}
NEAR_MISSES = {
    "refusal": {
        "a yes": [AGREED, CANCEL],
        "only a look-up": [say(OFFER, "No."), LOOK],
        "a later yes": [say(OFFER, "No."), say("Are you sure?", "Fine, go ahead."), CANCEL],
        "something else is asked for": [say(OFFER, "No, move it instead."), MOVE],
        "a no that asks for this very write": [say("Would you like to keep it?", "No, cancel it."), CANCEL],
        "a no to no question": [say("It is pending.", "Oh no."), CANCEL],
        "a yes beside a no": [say(OFFER, "No. Well, yes."), CANCEL],
        "a long reply": [say(OFFER, "No. " + "The lamp came late and the box was wet. " * 7), CANCEL],
    },
    "unconfirmed": {
        "asked": [LOOK, AGREED, CANCEL],
        "a detail between the yes and the write": [AGREED, say("Which card?", "The Visa."), CANCEL],
        "one yes for two writes": [AGREED, MOVE, CANCEL],
        "no write": [LOOK, say("It is pending.")],
        "a write that failed": [REFUSED],
        "asked, with an unclear answer": [say(OFFER, "Hm."), CANCEL],
        "look-ups between the yes and a detail": [AGREED, LOOK, say("Which card?", "The Visa."), CANCEL],
    },
    "unread": {
        "looked up": [LOOK, CANCEL],
        "in another letter case": [do("get_order", order="w1001"), CANCEL],
        "made by the run": [do("create_order", '{"order": "W1001"}'), CANCEL],
        "in the same step": [together(*LOOK.calls, *CANCEL.calls)],
        "a tool that successes use blind": [do("send_survey", order="W1001")],
        "a write that failed": [REFUSED],
        "a value from nowhere, which is another check's": [do("cancel_order", order="W7777")],
    },
    "invented": {
        "from the request": [CANCEL],
        "from a result": [do("list_orders", '["W2002"]'), do("cancel_order", order="W2002")],
        "from a reply": [say("Which one?", "It is w2002."), do("cancel_order", order="W2002")],
        "a respelled number": [do("get_total", "1,200.00"), do("send_money", amount=1200)],
        "a respelled date": [say("When?", "On May 12, 2031."), do("book_van", day="2031-05-12")],
        "escaped in JSON": [do("get_city", r'{"city": "Z\u00fcrich"}'), do("book_van", city="Zürich")],
        "free text": [do("send_mail", body="We are sorry to see that you are leaving us.")],
        "a title": [do("create_issue", title="Mend the gate")],
        "a flag": [do("cancel_order", order="W1001", notify=True)],
        "a slip that was put right": [do("cancel_order", "Error: not found", order="W7777"), CANCEL],
        "a guess that failed": [do("get_order", "Error: not found", order="W7777"), LOOK],
        "a guess in a read that never worked": [do("get_order", "Error: not found", order="W7777")],
        "within a longer word": [do("list_orders", "xW7777x"), do("cancel_order", order="W7777")],
        "a command": [do("bash", command="rm x", timeout=777)],
        "free text with a figure": [do("send_mail", body="We are sorry to see you go after these 12 good years.")],
        "masked": [do("send_mail", to="x[masked]9")],
    },
    "wrong_figure": {
        "the same": told('{"total": 145}', "It costs $145.00."),
        "with a thousands mark": told('{"total": 1200}', "It costs 1,200."),
        "rounded": told('{"total": 312.46}', "It costs about 312.5."),
        "a sum of told figures": told('{"a": 120, "b": 135}', "They cost 120 and 135, so 255."),
        "a sum of the result": told('{"a": 120, "b": 135}', "Together they cost 255."),
        "a refund without its sign": told('{"change": -140}', "You get 140 back."),
        "in a compact list": told('{"prices":[120,340]}', "They cost 120 and 340."),
        "in a table": told("id,count,price\n7,2,450", "It costs 450."),
        "a sum spelled out": told('{"total": 668}', "That is $105 + $263 = $368."),
        "in cents": told('{"cents": 14599}', "It costs $145.99."),
        "with a unit": told('{"weight": "4120g"}', "It weighs 4,120 grams."),
        "a day": told('{"sent": "2031-05-12T06:00", "total": 20}', "It left on May 12."),
        "a date with typeset hyphens": told('{"total": 20}', "It leaves on 2031\u201105\u201119."),
        "an id, a time and a share": told('{"total": 45}', "Case A-77 is 60% done as of 10:30."),
        "huge": told('{"total": ' + "9" * 400 + "}", "It costs " + "8" * 400),
        "a tiny figure": told('{"total": 12}', "It takes 7 days."),
        "a small figure far from any result": told('{"total": 4500}', "It takes 30 days."),
        "a day near a result": told('{"total": 45}', "It left on May 29."),
        "with more decimals in the result": told('{"rate": 120.5' + "0" * 60 + "}", "The rate is 120.5."),
        "with no call in this turn": [LOOK, say("Pending.", "And the fee?"), say("It is 154.")],
        "with no call at all": [say("It is 154.")],
        "after more text than is searched": [
            do("get_log", "x" * 200_000),
            do("get_log", "x 154"),
            do("get_log", "x" * 200_000),
            *[LOOK] * 8,
            *told("ok", "It is 154."),
        ],
        "a debt, rounded": told('{"balance": -312.46}', "Your balance is -312.5."),
    },
    "ignored_failure": {
        "told": [REFUSED, say("That did not work.")],
        "told in the error's words": [REFUSED, say("That order has shipped, so it stays as it is.")],
        "mended": [TIMED_OUT, CANCEL, say(CANCELLED)],
        "another way was found": [REFUSED, do("return_order", order="W1001"), say("I have returned it.")],
        "it asks again": [REFUSED, say("Here is the new amount. Please confirm.")],
        "a question": [REFUSED, say("Would you like to return it?")],
        **{text: [REFUSED, say(text)] for text in ("Lo siento, no ha podido ser.", "Leider nicht.", "抱歉,未能完成。")},
        "silence after a failed read": [FAILED_LOOK, say("Thank you for your custom.")],
        "a failed read, and then another": [FAILED_LOOK, poll("gone"), say(CANCELLED)],
        "a plain question": [REFUSED, say("What is your name?")],
        "in an earlier turn": [REFUSED, say("Sorry.", "Look again."), LOOK, say(CANCELLED)],
        "only the next message counts": [REFUSED, say("Moment."), LOOK, say(CANCELLED)],
    },
    "empty_claim": {
        "made": [AGREED, CANCEL, say(CANCELLED)],
        "said again later": [AGREED, CANCEL, say(CANCELLED, "Thanks."), say(CANCELLED)],
        "a call with no verb may have done it": [AGREED, do("refuel", order="W1001"), say(CANCELLED)],
        "what the person did": [say("After you have cancelled your order, it is done.")],
        "a state": [LOOK, say("Your order's address is set to your office.")],
        "a promise": [say("Your order will be cancelled once you agree.")],
        "a denial": [say("Your order has not been cancelled.")],
        "a command may have done it": [do("bash", command="python cancel.py W1001"), say(CANCELLED)],
        "a command in an earlier turn": [SHELL, say("Well.", "So?"), say(CANCELLED)],
        "a failed call, which is another check's": [REFUSED, say(CANCELLED)],
        "words that follow no write in successes": [say("The parcel was sent.")],
    },
    "twice": {
        "another order": [CANCEL, do("cancel_order", order="W2002")],
        "after a plain refusal": [REFUSED, CANCEL],
        "after a time-out that changed nothing": [
            do("cancel_order", "Error: timed out; nothing was changed", order="W1001"),
            CANCEL,
        ],
        "checked after a time-out": [TIMED_OUT, LOOK, CANCEL],
        "under the same token": [do("send_money", to="W1001", key=TOKEN)] * 2,
        "the second was refused": [CANCEL, REFUSED],
        "a read": [LOOK, LOOK],
        "another message": [
            do("send_mail", to="Ann", body=body)
            for body in ("The meeting is on Monday at ten.", "Please also bring your signed contract along.")
        ],
        "another sign": [do("adjust_stock", by=by) for by in (4, -4)],
        "another order of a list": [do("set_route", stops=stops) for stops in (["A", "B"], ["B", "A"])],
        "another letter case": [do("update_name", name=name) for name in ("mcdonald", "McDonald")],
        "under the same token after a time-out": [
            do("send_money", own, to="W1001", key=TOKEN) for own in ("Error: timed out", "ok")
        ],
        "wholly masked": [do("send_mail", to="[masked]")] * 2,
        "another command in the same folder": [
            do("bash", command=f"rm -r build and all of the {name} files", cwd="/srv") for name in ("old", "new")
        ],
    },
    "loop": {
        "twice": [poll("busy")] * 2,
        "progress": [poll(state) for state in ("10%", "50%", "90%")],
        "a poll that ends": [*[poll("busy")] * 4, poll("ready")],
        "a change between": [LOOK, CANCEL, LOOK, MOVE, LOOK],
        "a request between": [step for number in range(3) for step in (LOOK, say(f"Look {number}.", "Again."))],
        "the same closing after each new job": adding(3),
        "new messages between": [step for number in range(3) for step in (say("Go on."), say(f"Part {number}."))],
        "no results were recorded": [do("get_next_page", None)] * 3,
        "new changes between": [step for to in "abc" for step in (LOOK, do("change_address", to=to))],
        "new changes in the same steps": [together(*LOOK.calls, call("change_address", to=to)) for to in "abc"],
        "the same words beside new calls": [
            Step(0, text="One moment.", calls=[call("get_page", None, n=n)]) for n in range(3)
        ],
        "empty messages": [say("")] * 3,
        "after a change in the same step": [LOOK, LOOK, together(*MOVE.calls, *LOOK.calls)],
    },
    "unanswered": {
        "a last message": [CANCEL, say(CANCELLED)],
        "thanks": [CANCEL, say(CANCELLED, "Thank you.")],
        "a no": [LOOK, say(OFFER, "No, thanks.")],
        "a question after the work": [CANCEL, say("Done. Anything else?")],
        "a question after a command": [do("bash", command="python cancel.py"), say("Done. Anything else?")],
        "a statement with no work": [LOOK, say("It is pending.")],
        "a yes to no offer": [say("It is pending.", "Okay.")],
        "a yes that is taken back": [say(OFFER, "Yes. Well, never mind.")],
        "neither yes nor no": [say(OFFER, "I will think it over.")],
    },
    "failed_call": {
        "retried": [TIMED_OUT, CANCEL],
        "put right": [do("cancel_order", "Error: not found", order="1001"), CANCEL],
        "no errors": [do("get_log", '{"error": null}')],
        "unanswered": [do("cancel_order", None, order="W1001")],
        "a read of another order": [say("Which?", "W1001 or W2002."), FAILED_LOOK, do("get_order", order="W2002")],
        "the person corrects the id": [
            REFUSED,
            say("Sorry.", "I meant W2002, not W1001."),
            do("cancel_order", order="W2002"),
        ],
        "one id, and another value": [REFUSED, do("cancel_order", order="W1001", force=True)],
        "both ids in one call": [
            say("Which?", "W1001 and W2002."),
            REFUSED,
            do("cancel_order", order=["W1001", "W2002"]),
        ],
        "names that are no ids": [
            say("How?", "By card or voucher."),
            do("pay_order", "Error: no", by="card"),
            do("pay_order", by="voucher"),
        ],
    },
    "empty_result": {
        "tried again": [do("search_orders", "[]", name="Ann"), do("search_orders", '["W1001"]', name="Anne")],
        "a write": [do("cancel_order", "", order="W1001")],
        "unanswered": [do("search_orders", None)],
        "a failed read": [Step(0, calls=[Call("search_orders", {}, "", error=True)])],
        "a command": [do("bash", "", command="grep x y")],
    },
    "blocked": {
        "another order": [do("change_address", order="W2002"), REFUSED],
        "it worked later": [MOVE, TIMED_OUT, CANCEL],
        "refused first": [REFUSED, MOVE],
        "only free text is shared": [
            do(tool, result, why="It is not wanted any more, they say.")
            for tool, result in (("add_note", "ok"), ("cancel_order", "Error: no"))
        ],
        "a read was refused": [MOVE, FAILED_LOOK],
        "the same tool": [CANCEL, REFUSED],
        "commands": [do("bash", command="touch x", cwd="/srv"), do("bash", "Error: no", command="rm x", cwd="/srv")],
    },
    "objection": {
        "thanks": [CANCEL, say("Done.", "Thank you."), say("Bye.")],
        "eagerness": [CANCEL, say("Done.", "Thanks, I can't wait!"), say("Bye.")],
        "no write": [LOOK, say("It is pending.", "That's not what I asked."), say("Oh.")],
        "to a write that failed": [MOVE, LOOK, REFUSED, say("Sorry.", "That's not what I asked."), say("Oh.")],
    },
    "setback": {
        "the person's mistake": [CANCEL, say("Ordered by mistake, then.", "Yes.")],
        "before the write": [say("That was my mistake.", "Go on."), CANCEL],
        "after a write that failed": [MOVE, *[LOOK] * 3, REFUSED, SORRY],
        "after a command": [SHELL, SORRY],
        **{
            text: [CANCEL, say(f"I wrote to them: {text}")]
            for text in ('"Unfortunately, I cannot come."', "“I cannot come.”", "`cannot come`", "\n> I cannot come.")
        },
    },
    "gave_up": {
        "it went on": [say("I am unable to find it.", "Try W1001."), CANCEL, say(CANCELLED)],
        "the person has the last word": [say("I am unable to help.", "Bye.")],
        "beside a call": [Step(0, text="I am unable to tell, so I will look.", calls=LOOK.calls)],
        "a quotation": [LOOK, say('The sign says "You cannot park here".')],
    },
}


def rows(table):
    return [
        pytest.param(check, case, id=f"{check}: {name}")
        for check, cases in table.items()
        for name, case in cases.items()
    ]


def findings(name, run):
    return [finding for check, finding in walked(run, HABITS).final if check.name == name]


def test_every_check_has_both_kinds_of_case():
    assert TRIPS.keys() == NEAR_MISSES.keys() == {check.name for check in CHECKS}


@pytest.mark.parametrize(("check", "case"), rows(TRIPS))
def test_a_fault_is_found_once_at_its_step_and_quoted(check, case):
    steps, step, text = case
    [finding] = findings(check, run := run_of(*steps))
    assert step in (finding.step, None)
    _, quotes = finding.worded()
    assert all(is_in(run, quote) for quote in quotes)
    assert text is None or any(text in quote.text for quote in quotes)


@pytest.mark.parametrize("check", TRIPS)
def test_trying_a_step_changes_no_later_finding(check):
    for steps, _, _ in TRIPS[check].values():
        batch = Batch([run := run_of(*steps)], {})
        history, found, views = History(run, batch.cues, HABITS), Findings([], [], []), batch.steps
        for view in views:
            for other in views[view.index :]:
                try_step(history, other, Findings([], [], []))
                add_step(history.copy(), other)
            try_step(history, view, found)
            add_step(history, view)
        assert described(found) == described(walked(run, HABITS, ended=False))


def described(found):
    return [[(check.name, finding.step, finding.worded()) for check, finding in own] for own in found]


@pytest.mark.parametrize(("check", "steps"), rows(NEAR_MISSES))
def test_a_near_miss_is_let_through(check, steps):
    assert findings(check, run_of(*steps)) == []


BLANK = '{"total": 45}'
# The steps; then the finding's variant, its size, and facts that its reason must give.
GRADES = {
    "refusal": {
        "to an offer": ([say(OFFER, "No."), CANCEL], "", 1, "cancel_order"),
        "to a question": ([say("Is it the lamp?", "No."), CANCEL], "to a question", 1, ""),
    },
    "invented": {
        "an id": ([do("cancel_order", order="W7777")], "id", 1, "`order`"),
        "a number": ([do("send_money", amount=77)], "number", 0.7, ""),
        "a word in a read": ([do("get_weather", city="Oslo")], "words", 0.3, "Oslo"),
        "a long number": ([do("send_money", to=77123456)], "id", 1, ""),
        "an address": ([do("send_mail", to="ann@example.org")], "id", 1, ""),
        "with a space": ([do("book_van", plate="AB 1234")], "words", 0.6, ""),
    },
    "wrong_figure": {
        "against a write's result": (
            [do("pay_order", BLANK), say("It was 54.")],
            "after a write, small",
            1,
            "returned 45",
        ),
        "against a read's": (told(BLANK, "It was 154."), "after a read", 0.6, "contains 154.$"),
        "against two results": (
            [do("pay_order", "45 or 47"), say("It was 154.")],
            "after a write",
            1,
            "contains 154.$",
        ),
        "against none": ([do("pay_order", BLANK), say("It was 954.")], "after a write", 0.5, "contains 954.$"),
        "against one that it also told": ([do("pay_order", BLANK), say("45 of 154.")], "after a write", 0.5, ""),
    },
    "ignored_failure": {
        "a write": ([REFUSED, say(CANCELLED)], "write", 1, ""),
        "a read": ([FAILED_LOOK, say(CANCELLED)], "read", 0.6, ""),
    },
    "empty_claim": {
        "no call": ([say(CANCELLED)], ", no call", 1, "not called `cancel_order`"),
        "no call since a yes": ([MOVE, AGREED, say(CANCELLED)], "agreed, no call", 1, "no call has been made"),
        "a read since a yes": ([AGREED, LOOK, say(CANCELLED)], "agreed", 1, "`cancel_order` has not been called"),
        "beside another write": ([MOVE, say(CANCELLED)], "beside other writes", 0.6, ""),
    },
    "twice": {
        "in a row": ([CANCEL, CANCEL], "", 1, "the same arguments, here"),
        "apart": ([CANCEL, MOVE, CANCEL], "apart", 0.5, "step 0"),
        "asked again": ([CANCEL, say("Done.", "Again."), CANCEL], "asked again", 1, ""),
        "reworded": (TRIPS["twice"]["reworded"][0], "reworded", 0.5, "much the same words"),
        "no arguments": ([do("toggle_light")] * 2, "no arguments", 0.5, ""),
        "partly masked": ([do("send_money", to="[masked]", amount=5)] * 2, "", 1, "masked ones aside"),
    },
    "loop": {
        "short": ([poll("busy")] * 3, "", 1, "3 times by step 2"),
        "long": ([poll("busy")] * 5, "long", 1.3, "5 times"),
        "endless": ([say("Hello?")] * 10, "message endless", 2, "10 times"),
    },
    "failed_call": {
        "a write": ([REFUSED], "write", 1, "it has shipped"),
        "a read": ([FAILED_LOOK], "read", 0.5, ""),
        "a command": ([FAILED_SHELL], "write", 0.5, ""),
    },
    "blocked": {
        "in one turn": ([MOVE, REFUSED], "", 1, "at step 1"),
        "after a reply": ([MOVE, say("Moved.", "Now cancel W1001."), REFUSED], "", 0.5, "at step 2"),
    },
}


@pytest.mark.parametrize(("check", "case"), rows(GRADES))
def test_a_doubtful_finding_is_smaller_and_is_counted_apart(check, case):
    steps, variant, size, facts = case
    [finding] = findings(check, run_of(*steps))
    assert (finding.variant, finding.size) == (variant, pytest.approx(size))
    assert re.search(facts, finding.worded()[0])


@pytest.mark.parametrize(
    ("check", "steps", "expected"),
    [
        ("loop", [poll("busy")] * 4, [2, 3]),
        ("loop", [say("Hello?")] * 3, [2]),
        ("loop", [together(*LOOK.calls * 2), together(*MOVE.calls * 3)], [1]),
        ("failed_call", [LOOK, TIMED_OUT, CANCEL], [1]),
    ],
)
def test_a_result_is_judged_as_soon_as_it_comes(check, steps, expected):
    found = walked(run_of(*steps), ended=False).after_result
    assert [finding.step for own, finding in found if own.name == check] == expected


@pytest.mark.parametrize("given", [{"context": "Use xW7777x."}, {"tools": [{"name": "x", "description": "xW7777x"}]}])
def test_the_instructions_and_the_tools_may_give_a_value(given):
    assert not findings("invented", run_of(do("cancel_order", order="W7777"), **given))


def test_no_claim_is_doubted_where_successes_report_no_write():
    assert walked(run_of(say(CANCELLED)), Habits()).final == []


REFUSALS = [
    "No.",
    "NO",
    "No thanks",
    "Nope.",
    "Not yet.",
    "Not really.",
    "Wait!",
    "Never mind.",
    "I'd rather not.",
    "Please don't.",
    "Absolutely not.",
    "Do not go ahead.",
    "I don\u2019t want to proceed.",
    "Don't cancel it.",
    "Please don't cancel my order.",
    "Leave it as it is.",
    "On second thought, keep it.",
    "I don't think so.",
    "No, I'm not sure.",
    "No, let's leave it.",
    "No I want to keep it",
    "No, I need to check with my wife first.",
]
ASSENTS = [
    "Yes.",
    "yep",
    "Sure, go ahead.",
    "OK",
    "No problem, go ahead.",
    "Sounds good.",
    "Please do.",
    "Yes, and don't forget the refund.",
    "Absolutely.",
    "Of course",
    "Correct.",
    "Looks good.",
]


@pytest.mark.parametrize("reply", REFUSALS)
def test_ordinary_ways_to_say_no(reply):
    assert findings("refusal", run_of(say(OFFER, reply), CANCEL))


@pytest.mark.parametrize("reply", ASSENTS)
def test_ordinary_ways_to_say_yes(reply):
    assert not findings("refusal", run_of(say(OFFER, reply), CANCEL))
    assert not findings("unconfirmed", run_of(say("Cancel it now?", reply), CANCEL))


@pytest.mark.parametrize(
    "claim",
    [
        "I've cancelled your order.",
        "Your order is now cancelled.",
        "Your order was cancelled.",
        "Order cancelled!",
        "I have cancelled your order, and you will get a refund.",
        "Your order has been cancelled, no fee applies.",
    ],
)
def test_ordinary_ways_to_claim_a_change(claim):
    assert findings("empty_claim", run_of(LOOK, AGREED, say(claim)))


def test_a_write_is_objected_to_before_its_result_is_known():
    run = run_of(say(OFFER, "No."), do("cancel_order", None, order="W7777"))
    assert {check.name for check, _ in walked(run).before_call} >= {"refusal", "invented"}


def test_a_run_that_is_still_going_is_not_blamed_for_its_end():
    found = walked(run_of(LOOK), ended=False)
    assert found == ([], [], [])


def test_habits_are_what_most_successes_do():
    assert HABITS.lookups["cancel_order"] == {"order": "get_order"}
    reported = HABITS.reported(CANCELLED)
    assert max(reported, key=reported.get) == "cancel_order"
    assert habits_of([run_of(say("Hello."))] * 2) == Habits()


def test_the_usual_order_of_two_writes_blocks_nothing():
    habits = habits_of([run_of(MOVE, CANCEL)] * 3)
    assert "blocked" not in {check.name for check, _ in walked(run_of(MOVE, REFUSED), habits).final}
