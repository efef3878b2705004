"""The static table against the contextual model that it was distilled from."""

from __future__ import annotations

import numpy as np

from experiments.accuracy import methods
from experiments.accuracy.page import Page
from experiments.accuracy.settings import Setting
from experiments.cache import cached
from oat._arrays import Vectors
from oat._evaluation.bootstrap import Estimate
from oat._features.batch import Batch
from oat._features.space import texts_of
from oat_embed import DEFAULT_TEACHER, ContextualEncoder

_SETTINGS = ("retail:new", "hotpot:new")
_MEASURES = ("root@1", "f1@3", "run_auroc")


class Remembered:
    """The contextual encoder's vectors for a setting's texts, computed once for all folds and methods."""

    def __init__(self, setting: Setting) -> None:
        texts = sorted(set(texts_of(Batch(setting.tested, {}))))
        key, sources = [DEFAULT_TEACHER, texts], ("embed/oat_embed/_contextual.py",)
        data = cached(bytes, key, sources, lambda: ContextualEncoder(DEFAULT_TEACHER).encode(texts).tobytes())
        self._vectors = dict(zip(texts, np.frombuffer(data, np.float32).reshape(len(texts), -1), strict=True))

    def __repr__(self) -> str:
        return DEFAULT_TEACHER

    def encode(self, texts: list[str]) -> Vectors:
        return np.array([self._vectors[text] for text in texts])


def write(page: Page) -> None:
    rows = []
    for name in _SETTINGS:
        setting = page.settings[name]
        contextual = Remembered(setting)
        pairs = {
            "oat": (methods.default(setting), methods.default(setting, encoder=contextual)),
            "paper's method": (methods.paper(setting), methods.paper(setting, contextual)),
        }
        for method, verdicts in pairs.items():
            static, full = map(setting.draw, verdicts)
            cells = (f"{full[m][0]:.2f}, {Estimate.of(full[m] - static[m]):+.2f}" for m in _MEASURES)
            rows.append([name, method, *cells])
    page.table("encoders", ["Setting", "Method", *(f"`{measure}`" for measure in _MEASURES)], rows)
