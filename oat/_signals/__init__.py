"""The signals, and how they add up. To add one: write its file, and list it in SIGNALS."""

from importlib.resources import files

import msgspec

from oat._signals.base import Weight
from oat._signals.choice import Choice
from oat._signals.content import Content
from oat._signals.ending import Ending
from oat._signals.grounding import Grounding
from oat._signals.outcome import Outcome
from oat._signals.precedent import Precedent
from oat._signals.repetition import Repetition
from oat._signals.stakes import Stakes
from oat._signals.tool_error import ToolError
from oat._signals.trouble import Trouble

# Stakes come first: the others use what it learns.
SIGNALS = (Stakes, Precedent, Outcome, Choice, Content, Grounding, Repetition, ToolError, Trouble, Ending)

PRIORS = {f"{signal.name}.{term.name}": term.prior for signal in SIGNALS for term in signal.terms}

# `python -m experiments.tune` fits these on public labels. A model keeps its own copy.
WEIGHTS = PRIORS | msgspec.json.decode(files(__name__).joinpath("weights.json").read_bytes(), type=dict[str, Weight])


def known_terms(version: int) -> set[str]:
    """The terms that a model with this version of the features may weigh."""
    return set(PRIORS)


__all__ = ["PRIORS", "SIGNALS", "WEIGHTS", "Weight", "known_terms"]
