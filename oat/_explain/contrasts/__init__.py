"""What sets two groups of runs apart on the same or similar tasks: failures from successes, or two builds.

sample -> traits (what each run did) and strata (which runs may be compared) -> significance -> finding
"""

from oat._explain.contrasts.finding import Contrast, find_contrasts
from oat._explain.contrasts.sample import Sample

__all__ = ["Contrast", "Sample", "find_contrasts"]
