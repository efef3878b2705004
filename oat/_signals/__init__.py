"""The signals, and how they add up. To add one: write its file, list it in SIGNALS, and tune the weights."""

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
from oat._signals.weights import WEIGHTS, Weight

# Stakes come first: the others use what it learns.
SIGNALS = (Stakes, Precedent, Outcome, Choice, Content, Grounding, Repetition, ToolError, Trouble, Ending)

__all__ = ["SIGNALS", "WEIGHTS", "Weight"]
