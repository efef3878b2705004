"""Learn from an agent's successful runs, then find the steps where other runs went wrong.

These names are the whole public surface. Every module is private.
"""

from oat._api.comparing import compare
from oat._api.diagnosing import Findings, diagnose, rank
from oat._api.model import Model, fit, load
from oat._api.serving import serve
from oat._apps.annotate import annotate
from oat._apps.compare import ComparisonResult
from oat._apps.evaluation import Evaluation
from oat._apps.groups import Ranking
from oat._apps.judge import Gate, Pick, Selection
from oat._apps.monitor import Monitor, StepVerdict
from oat._apps.report import Report
from oat._data.diagnosis import Diagnosis, StepDiagnosis
from oat._data.readers import Limits, read, register_reader
from oat._data.runs import Call, Run, Skipped, Step
from oat._errors import OatError, OatWarning

__all__ = [
    "Call",
    "ComparisonResult",
    "Diagnosis",
    "Evaluation",
    "Findings",
    "Gate",
    "Limits",
    "Model",
    "Monitor",
    "OatError",
    "OatWarning",
    "Pick",
    "Ranking",
    "Report",
    "Run",
    "Selection",
    "Skipped",
    "Step",
    "StepDiagnosis",
    "StepVerdict",
    "annotate",
    "compare",
    "diagnose",
    "fit",
    "load",
    "rank",
    "read",
    "register_reader",
    "serve",
]
