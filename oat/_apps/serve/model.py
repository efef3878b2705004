"""The model in use, which follows its file."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from oat._data.runs import Run, Step
from oat._errors import OatError
from oat._model.scorer import Scorer
from oat._model.storage import load


class CurrentModel:
    def __init__(
        self, source: Path | Scorer, alpha: float, note: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self._source, self._alpha, self._note, self._warn = source, alpha, note, warn
        self._loaded_stamp = self._stamp()
        self.scorer = self._load()

    def refresh(self) -> None:
        stamp = self._stamp()
        if stamp is None or stamp == self._loaded_stamp:
            return
        self._loaded_stamp = stamp
        try:
            self.scorer = self._load()
        except OatError as error:
            self._warn(f"{error} The model {self.scorer.fingerprint} stays in use.")
        else:
            self._note(f"Now scoring with the model {self.scorer.fingerprint}.")

    def _stamp(self) -> tuple[int, ...] | None:
        if not isinstance(self._source, Path):
            return None
        try:
            status = self._source.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _load(self) -> Scorer:
        scorer = load(self._source) if isinstance(self._source, Path) else self._source
        if scorer.reads_episodes:
            raise OatError("traces are text, and the model is one of numeric episodes. Use `oat watch` for those.")
        # The encoder and the kernels load on first use. A trace should neither wait for that nor find that it fails.
        scorer.diagnose([Run(id="warm-up", task="Say hello.", steps=[Step(0, text="Hello.")])])
        for caveat in scorer.caveats(self._alpha):
            self._warn(caveat)
        return scorer
