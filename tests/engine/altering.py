"""Good runs, spoilt at random."""

import copy

from oat import Call, Step
from oat._ranking.observing import Observer

FAILURE = "Error: refused"


def altered(run, rng):
    """Drop, repeat, merge, refuse or change some steps."""
    run = copy.deepcopy(run)
    for _ in range(rng.randrange(1, 4)):
        place = rng.randrange(len(run.steps))
        step, way = run.steps[place], rng.randrange(11)
        if way == 0 and len(run.steps) > 1:
            del run.steps[place]
        elif way == 1:
            again = run.steps[max(0, place - rng.randrange(2)) : place + 1]
            run.steps[place:place] = [copy.deepcopy(own) for own in again * rng.randrange(1, 4)]
        elif way == 2 and step.calls and place and run.steps[place - 1].calls:
            run.steps[place - 1].calls[rng.randrange(2) : 0] = run.steps.pop(place).calls
        elif way == 3 and step.calls:
            step.calls[-1].result = rng.choice([FAILURE, FAILURE, "[]", None])
        elif way == 4 and step.calls and step.calls[0].arguments:
            refused = copy.deepcopy(step)
            refused.calls[0].result = FAILURE
            step.calls[0].arguments[rng.choice([*step.calls[0].arguments, "extra"])] = f"Z{rng.randrange(10**5)}"
            run.steps[place:place] = [refused][: rng.randrange(2)]
        elif way == 5:
            step.text += rng.choice([" That is 431.75 in all.", "\n10. Thanks", " I am sorry.", " Lo siento."])
        elif way == 6:
            run.steps.insert(place, Step(0, calls=[Call(rng.choice(["delete_all", "get_news"]), {}, "Fine.")]))
        elif way == 7:
            step = rng.choice([own for own in run.steps if own.reply] or [step])
            step.reply = rng.choice(["No.", "No.", "Yes.", "That's not what I asked.", ""])
        elif way == 8:
            del run.steps[place + 1 :]
        elif way == 9 and step.calls:
            run.steps.insert(place + 1, Step(0, calls=[Call("get_order", dict(step.calls[0].arguments), "{}")]))
    run.task_id, run.error_steps = rng.choice([run.task_id, "new", None]), None
    return run


def forecast_of(scorer, measured):
    parts = scorer.parts
    return Observer(parts.method.learned, parts.library, measured.batch, measured.embedded).forecast(measured.matches)
