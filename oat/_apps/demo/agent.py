"""A scripted support agent that can be told to make one mistake. No language model is involved."""

from __future__ import annotations

from oat._apps.demo import wording
from oat._apps.demo.episode import Episode
from oat._apps.demo.shop import CATALOGUE, Record
from oat._apps.demo.tasks import KINDS

_WRITING = tuple(kind for kind in KINDS if kind != "total")

FAULTS = {
    "wrong_argument": _WRITING,
    "invented_id": ("cancel", "return", "exchange"),
    "skipped_write": _WRITING,
    "loop": KINDS,
    "ignored_error": _WRITING,
    "early_stop": KINDS,
    "wrong_answer": ("total",),
}
"""Each mistake, and the kinds of task in which it can be made."""

_OUTAGE_RATE = 0.04


def play(episode: Episode, fault: str | None) -> None:
    order = _find_order(episode)
    if fault == "early_stop":
        episode.say(episode.line(wording.GIVE_UP), wrong=True)
    elif fault == "loop":
        for _ in range(episode.rng.randint(5, 8)):
            episode.call("get_order", {"order_id": order["order_id"]}, wrong=True)
    elif write := episode.task.write():
        _change(episode, *write, fault)
    else:
        wrong = fault == "wrong_answer"
        counted = order["items"][:1] if wrong else order["items"]
        _finish(episode, wrong=wrong, total=sum(item["price"] for item in counted))


def _find_order(episode: Episode) -> Record:
    task, rng = episode.task, episode.rng
    knows_order, gives_id = rng.random() < 0.5, rng.random() < 0.5
    request = [episode.line(wording.OPENINGS) + episode.line(wording.REQUESTS[task.kind])]
    request += [episode.line(wording.GIVE_ORDER)] * knows_order + [episode.line(wording.GIVE_ID)] * gives_id
    episode.hear(" ".join(request))
    if not gives_id:
        episode.say(episode.line(wording.ASK_ID))
        episode.hear(episode.line(wording.GIVE_ID))
    customer = episode.call("get_customer", {"customer_id": task.account["customer_id"]})
    candidates = [task.order_id] if knows_order else customer["orders"]
    orders = (episode.call("get_order", {"order_id": order_id}) for order_id in candidates)
    found: Record = next(order for order in orders if task.item in order["items"])
    return found


def _change(episode: Episode, tool: str, arguments: dict[str, str], fault: str | None) -> None:
    task = episode.task
    if task.kind == "exchange":
        episode.call("list_variants", {"product": task.item["product"]})
    episode.say(episode.line(wording.CONFIRM, plan=episode.line([wording.PLANS[task.kind]])))
    episode.hear(episode.line(wording.YES))
    last = list(arguments)[-1]
    if fault == "invented_id":
        invented = arguments[last][:-5] + f"{episode.rng.randrange(10_000):05}"
        episode.call(tool, arguments | {last: invented}, wrong=True)
        episode.say(episode.line(wording.GIVE_UP))
        return
    if fault == "wrong_argument":
        episode.call(tool, arguments | {last: _mistaken_for(episode, arguments[last])}, wrong=True)
    elif fault == "ignored_error":
        episode.call(tool, arguments, wrong=True, outage=True)
    elif fault != "skipped_write":
        # Good runs meet outages too, and try again.
        if episode.rng.random() < _OUTAGE_RATE:
            episode.call(tool, arguments, outage=True)
        episode.call(tool, arguments)
    _finish(episode, wrong=fault in ("skipped_write", "ignored_error"))


def _mistaken_for(episode: Episode, right: str) -> str:
    """Another value that the agent has seen and the shop accepts."""
    task = episode.task
    if task.kind == "exchange":
        seen = [variant["item_id"] for variant in CATALOGUE[task.item["product"]] if variant != task.item]
    elif task.kind == "redirect":
        seen = [task.account["orders"][task.order_id]["pickup_point"]]
    else:
        seen = list(task.account["payment_methods"].values())
    return str(next(value for value in seen if value != right))


def _finish(episode: Episode, *, wrong: bool, total: int = 0) -> None:
    result = episode.line(wording.RESULTS[episode.task.kind], total=total)
    episode.say(result + episode.line(wording.ANYTHING_ELSE), wrong=wrong)
    if episode.rng.random() < 0.6:
        episode.hear(episode.line(wording.THANKS))
        episode.say(episode.line(wording.GOODBYE))
