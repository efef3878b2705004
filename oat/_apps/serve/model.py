"""The model in use, which follows its file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oat._apps.bulk.job import Job
from oat._apps.bulk.layouts import JSONL
from oat._apps.serve.progress import has_turns
from oat._apps.serve.settings import Settings
from oat._data.masking import Masker
from oat._data.runs import Run, Step
from oat._errors import OatError
from oat._model.rules import with_rules
from oat._model.scorer import Scorer
from oat._model.storage import load

_SAMPLED_SUCCESSES = 100


class CurrentModel:
    expects_turns: bool
    """Whether most of its successes are conversations."""

    def __init__(
        self, source: Path | Scorer, settings: Settings, note: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self._source, self._settings, self._note, self._warn = source, settings, note, warn
        self._loaded_stamp = self._stamp()
        self._job = self._load()

    @property
    def fingerprint(self) -> str:
        return self._job.scorer.fingerprint

    def job(self, alpha: float, explain: bool) -> Job:
        return replace(self._job, alpha=alpha, explain=explain)

    def refresh(self) -> None:
        stamp = self._stamp()
        if stamp is None or stamp == self._loaded_stamp:
            return
        self._loaded_stamp = stamp
        try:
            self._job = self._load()
        except OatError as error:
            self._warn(f"{error} The model {self.fingerprint} stays in use.")
        else:
            self._note(f"Now scoring with the model {self.fingerprint}.")

    def _stamp(self) -> tuple[int, ...] | None:
        if not isinstance(self._source, Path):
            return None
        try:
            status = self._source.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _load(self) -> Job:
        scorer = load(self._source) if isinstance(self._source, Path) else self._source
        if scorer.reads_episodes:
            raise OatError("traces are text, and the model is one of numeric episodes. Use `oat watch` for those.")
        scorer = with_rules(scorer, self._settings.rules)
        # The encoder and the kernels load on first use. A trace should neither wait for that nor find that it fails.
        scorer.diagnose([Run(id="warm-up", task="Say hello.", steps=[Step(0, text="Hello.")])])
        for caveat in scorer.caveats(self._settings.alpha):
            self._warn(caveat)
        masker = Masker(self._settings.masks, defaults=self._settings.mask_secrets).plus(scorer.masks)
        successes = scorer.parts.source.successes
        sample = [successes[n] for n in range(0, len(successes), 1 + len(successes) // _SAMPLED_SUCCESSES)]
        self.expects_turns = 2 * sum(map(has_turns, sample)) > len(sample)
        return Job(scorer=scorer, layout=JSONL, masker=masker)
