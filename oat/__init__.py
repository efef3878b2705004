"""Learn from an agent's successful runs, then find the steps where other runs went wrong.

These names are the whole public surface. Every module is private.
"""

from oat._diagnosis import Diagnosis, StepDiagnosis
from oat._errors import OatError, OatWarning
from oat._evaluation import Evaluation
from oat._model import Model, fit, load
from oat._prefilter import Gate, Monitor, Pick, Selection, StepVerdict
from oat._readers import Limits, read, register_reader
from oat._report import Report
from oat._runs import Call, Run, Skipped, Step

__all__ = [
    "Call",
    "Diagnosis",
    "Evaluation",
    "Gate",
    "Limits",
    "Model",
    "Monitor",
    "OatError",
    "OatWarning",
    "Pick",
    "Report",
    "Run",
    "Selection",
    "Skipped",
    "Step",
    "StepDiagnosis",
    "StepVerdict",
    "fit",
    "load",
    "read",
    "register_reader",
]
