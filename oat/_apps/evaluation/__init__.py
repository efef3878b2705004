"""How well a model does on graded runs, beside simple rules."""

from oat._apps.evaluation.bootstrap import Estimate
from oat._apps.evaluation.evaluating import evaluate
from oat._apps.evaluation.result import Evaluation

__all__ = ["Estimate", "Evaluation", "evaluate"]
