"""Short ways to write a run, and what the checks find in it with no model."""

from oat import Call, Run, Step
from oat._checks.habits import Habits
from oat._checks.history import History
from oat._checks.walk import walk
from oat._features.arguments import flatten
from oat._features.batch import Batch


def call(tool, result="ok", /, **arguments):
    return Call(tool, arguments, result)


def do(tool, result="ok", /, **arguments):
    return together(call(tool, result, **arguments))


def together(*calls):
    return Step(0, calls=list(calls))


def say(text, reply=""):
    return Step(0, text=text, reply=reply)


def run_of(*steps, task="Please cancel order W1001.", id="run", **fields):
    return Run(id=id, task=task, steps=list(steps), **fields)


def habits_of(successes):
    return Habits.fit([Batch([run], {}).steps for run in successes])


def walked(run, habits=None, ended=True):
    batch = Batch([run], {})
    return walk(History(run, batch.cues, habits or Habits()), batch.steps, ended)


def is_in(run, quote):
    """The quoted text stands in the run, at the place that the quote names."""
    if quote.part == "task":
        return quote.text in run.task
    step = run.steps[quote.step]
    if quote.part == "arguments":
        return any(quote.text in text for _, text in flatten(step.calls[quote.call].arguments))
    return quote.text in (
        (step.calls[quote.call].result or "") if quote.part == "result" else getattr(step, quote.part)
    )
