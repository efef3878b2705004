"""Learn from an agent's successful runs, then find the steps where other runs went wrong.

These names are the whole public surface. Every module is private, and is imported when one of its names is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oat._api.comparing import compare as compare
    from oat._api.diagnosing import Findings as Findings
    from oat._api.diagnosing import diagnose as diagnose
    from oat._api.diagnosing import rank as rank
    from oat._api.model import Model as Model
    from oat._api.model import fit as fit
    from oat._api.model import load as load
    from oat._api.serving import serve as serve
    from oat._apps.annotate import annotate as annotate
    from oat._apps.compare import ComparisonResult as ComparisonResult
    from oat._apps.evaluation import Evaluation as Evaluation
    from oat._apps.groups import Ranking as Ranking
    from oat._apps.judge import Gate as Gate
    from oat._apps.judge import Pick as Pick
    from oat._apps.judge import Selection as Selection
    from oat._apps.monitor import Monitor as Monitor
    from oat._apps.monitor import StepVerdict as StepVerdict
    from oat._apps.report import Report as Report
    from oat._data.diagnosis import Diagnosis as Diagnosis
    from oat._data.diagnosis import StepDiagnosis as StepDiagnosis
    from oat._data.readers import Limits as Limits
    from oat._data.readers import read as read
    from oat._data.readers import register_reader as register_reader
    from oat._data.runs import Call as Call
    from oat._data.runs import Run as Run
    from oat._data.runs import Skipped as Skipped
    from oat._data.runs import Step as Step
    from oat._errors import OatError as OatError
    from oat._errors import OatWarning as OatWarning

_NAMES = {
    "oat._api.comparing": ["compare"],
    "oat._api.diagnosing": ["Findings", "diagnose", "rank"],
    "oat._api.model": ["Model", "fit", "load"],
    "oat._api.serving": ["serve"],
    "oat._apps.annotate": ["annotate"],
    "oat._apps.compare": ["ComparisonResult"],
    "oat._apps.evaluation": ["Evaluation"],
    "oat._apps.groups": ["Ranking"],
    "oat._apps.judge": ["Gate", "Pick", "Selection"],
    "oat._apps.monitor": ["Monitor", "StepVerdict"],
    "oat._apps.report": ["Report"],
    "oat._data.diagnosis": ["Diagnosis", "StepDiagnosis"],
    "oat._data.readers": ["Limits", "read", "register_reader"],
    "oat._data.runs": ["Call", "Run", "Skipped", "Step"],
    "oat._errors": ["OatError", "OatWarning"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # A type checker that saw these would accept any name.
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'oat' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_MODULES[name]), name))

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
