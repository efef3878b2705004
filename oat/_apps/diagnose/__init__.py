"""From runs alone to what went wrong in them: fit, score and report in one go.

basis (what to learn from) -> diagnosing -> findings
"""

from oat._apps.diagnose.diagnosing import diagnose
from oat._apps.diagnose.findings import Diagnosed, is_for_scores, is_page

__all__ = ["Diagnosed", "diagnose", "is_for_scores", "is_page"]
