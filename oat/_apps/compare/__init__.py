"""Did the agent get worse? A gate that compares the runs of two builds.

sides (read and pair) -> blocks -> outcomes, or scoring -> measuring (change: the test) -> result, as Markdown or JSON
"""

from oat._apps.compare.comparing import compare
from oat._apps.compare.result import ComparisonResult
from oat._apps.compare.sides import Sides

__all__ = ["ComparisonResult", "Sides", "compare"]
