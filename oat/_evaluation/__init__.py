"""How well a model does on graded runs, beside rules that need no model."""

from oat._evaluation.bootstrap import Estimate
from oat._evaluation.evaluating import evaluate
from oat._evaluation.result import Evaluation

__all__ = ["Estimate", "Evaluation", "evaluate"]
