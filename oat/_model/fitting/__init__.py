"""Making a model from runs: fitting a new one, and extending or adapting one that exists."""

from oat._model.fitting.adapting import adapted
from oat._model.fitting.cue_files import read_cues
from oat._model.fitting.extending import extended
from oat._model.fitting.fitting import fit_holding_out, fit_scorer
from oat._model.fitting.options import FitOptions

__all__ = ["FitOptions", "adapted", "extended", "fit_holding_out", "fit_scorer", "read_cues"]
