"""The rules of `oat evaluate`, told which of these sets' tools only read, so that they owe nothing to a model."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache

from experiments.accuracy.settings import Setting
from experiments.sets import essence
from oat import Call, Run
from oat._apps.evaluation.outline import Action, Outline
from oat._apps.evaluation.rules import guesses
from oat._apps.evaluation.sheet import Verdict

_READS = (
    "calculate", "check", "fetch", "find", "get", "glob", "grep", "list",
    "look", "ls", "query", "read", "search", "think", "unparsed", "view",
)  # fmt: skip
"""The readers give the name `unparsed` to a call that no tool could have run."""
_LEAVES_NO_MARK = re.compile(r"(?:cat|cd)$|display|pwd|transfer_to")
_ERROR = re.compile(r"\W{0,3}error", re.IGNORECASE)


@cache
def verdicts(setting: Setting) -> dict[str, list[Verdict]]:
    """A rule sees what oat sees: the runs of a task vote only where oat is given them together."""
    by_rule: defaultdict[str, list[Verdict]] = defaultdict(list)
    for train, test in setting.splits:
        successes = [] if setting.protocol == "foreign" else [_outline(run) for run in train if run.success]
        guessed = guesses(list(map(_outline, test)), successes)
        # In a fold with no odd ending, that rule comes down to length.
        guessed.setdefault("odd ending", guessed["run length"])
        if setting.protocol != "ungraded":
            guessed.pop("vote", None)
        for rule, own in guessed.items():
            by_rule[rule] += own
    return dict(by_rule)


def is_write(call: Call) -> bool:
    return not _verb_onwards(call).startswith(_READS)


def _verb_onwards(call: Call) -> str:
    return call.name.rpartition(".")[2].lower()


def _outline(run: Run) -> Outline:
    return Outline.of(run, [list(map(_action, step.calls)) for step in run.steps])


def _action(call: Call) -> Action:
    is_lasting = is_write(call) and not _LEAVES_NO_MARK.match(_verb_onwards(call))
    key = call.name, repr(essence(call.arguments))
    return Action(key, is_write(call), is_lasting and not _ERROR.match(call.result or ""))
