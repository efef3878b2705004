"""Learn from an agent's successful runs, then find the steps where other runs went wrong.

These names are the whole public surface. Every module is private.
"""

from oat._diagnosis import Diagnosis, StepDiagnosis
from oat._errors import OatError, OatWarning
from oat._model import Model, fit, load
from oat._readers import Limits, read, register_reader
from oat._runs import Call, Run, Skipped, Step

__all__ = [
    "Call",
    "Diagnosis",
    "Limits",
    "Model",
    "OatError",
    "OatWarning",
    "Run",
    "Skipped",
    "Step",
    "StepDiagnosis",
    "fit",
    "load",
    "read",
    "register_reader",
]
