"""What sets one side's runs apart from another's on the same or like tasks: failures from successes, or two builds.

sample -> traits (what each run did) and strata (which runs may be compared) -> significance -> finding
"""

from oat._explain.contrasts.finding import Contrast, contrasts_between, contrasts_in, find_contrasts
from oat._explain.contrasts.sample import Sample

__all__ = ["Contrast", "Sample", "contrasts_between", "contrasts_in", "find_contrasts"]
