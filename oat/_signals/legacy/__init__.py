"""The signals of feature version 1, where they differ from today's. Stored models need their values to stay."""

from oat._signals.legacy.precedent import Precedent
from oat._signals.legacy.repetition import Repetition
from oat._signals.legacy.tool_error import ToolError
from oat._signals.legacy.variants import Choice, Content, Ending, Grounding, Outcome, Stakes
from oat._signals.trouble import Trouble

LEGACY_SIGNALS = (Stakes, Precedent, Outcome, Choice, Content, Grounding, Repetition, ToolError, Trouble, Ending)
