"""From runs alone to what went wrong in them: fit, score and report in one go.

pipeline: basis (what to learn from) -> diagnosing -> findings. judging repeats that, with more verdicts each time.
"""

from oat._apps.diagnose.findings import Diagnosed, kind_named_by
from oat._apps.diagnose.judging import Judging
from oat._apps.diagnose.pipeline import diagnose

__all__ = ["Diagnosed", "Judging", "diagnose", "kind_named_by"]
