"""The lines of `oat judge`, and what a file of them from an earlier command still counts for."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from oat._apps.judge.journal import Journal
from oat._apps.judge.judging import Judge, Judged
from oat._apps.judge.prompt import Verdict, verdict_in
from oat._apps.judge.results import Pick
from oat._data.masked_diagnosis import masked_diagnosis
from oat._errors import OatError
from oat._io.text import counted, one_line

_SCORE_FIELDS = "score", "p_value", "suspect", "model", "metadata"
_FIELDS = {"id", "failed", "step", "source", "reason", "error", "reply", "judge", "why", "pattern", *_SCORE_FIELDS}


def line_of(judged: Judged, judge: Judge) -> dict[str, Any]:
    pick, verdict, diagnosis = judged.pick, judged.verdict, judged.pick.diagnosis
    line: dict[str, Any] = {"id": pick.id}
    if verdict and diagnosis:
        step = verdict.step if verdict.failed else None
        source = None if step is None else diagnosis.steps[step].source
        line |= {"failed": verdict.failed, "step": step, "source": source, "reason": verdict.reason}
    else:
        # No `failed` at all, since a null would read as a pass.
        line |= {"error": judged.error} | ({} if judged.reply is None else {"reply": one_line(judged.reply, 1000)})
    if diagnosis:
        scored = masked_diagnosis(diagnosis, judge.masker).to_dict(mask_secrets=False)
        line |= {"judge": judge.model, "why": pick.why, "pattern": pick.pattern}
        line |= {field: scored[field] for field in _SCORE_FIELDS}
    return line


class EarlierVerdicts:
    """Those in the output that a command is about to replace. It may replace only what the journal can give again."""

    def __init__(self, output: Path | None, journal: Journal) -> None:
        self._output, self._lines = output, dict[str, dict[str, Any]]()
        if output is None or not output.is_file():
            return
        self._written_at, saved = output.stat().st_mtime_ns, list(_verdicts_in(journal))
        known = {(verdict.failed, verdict.step if verdict.failed else None, verdict.reason) for verdict in saved}
        for number, text in enumerate(output.read_bytes().splitlines(), 1):
            with suppress(ValueError, TypeError, KeyError):
                line = msgspec.json.decode(text.strip() or b"{}", type=dict[str, Any])
                if line.keys() <= _FIELDS and "failed" not in line:
                    continue
                if line.keys() <= _FIELDS and (line["failed"], line["step"], line["reason"]) in known:
                    self._lines[line["id"]] = line
                    continue
            raise OatError(
                f"line {number} of {output} was edited, or is not in {journal.path}, so the file is left as it is. "
                f"Give another -o, with `--journal {journal.path}` to reuse the replies, or delete the file."
            )

    def refuse_losing(self, unanswered: dict[str, str]) -> None:
        """`unanswered` has the error of each run that the judge gave no reply on this time."""
        if lost := [run for run in unanswered if run in self._lines]:
            raise OatError(
                f"{self._output} is left as it is: it has verdicts on {counted(len(lost), 'run')} that got no reply "
                f"now ({unanswered[lost[0]]}). The new replies are saved: run the command again to finish."
            )

    def adopted(self, picks: Iterable[Pick], judge: Judge, inputs: Iterable[Path]) -> Iterator[Pick]:
        """Pass the picks on, having put into the journal which run each of these verdicts is about.

        A journal of format 1 knew a reply only by its excerpt, and excerpts change with the method. Its output has the
        runs' ids, which still mean the same while no input is newer. Neither holds the criteria.
        """
        ages = [path.stat().st_mtime_ns for path in inputs if path.is_file()]
        is_current = self._lines and ages and max(ages) <= self._written_at and not judge.criteria
        lines = self._lines if is_current and judge.journal.is_from_format_1 else {}
        for pick in picks:
            if pick.diagnosis and (line := lines.get(pick.id)) and line.get("judge") == judge.model:
                judge.remember(pick, Verdict(line["failed"], line["reason"], line["step"]))
            yield pick
        judge.journal.mark_up_to_date()


def _verdicts_in(journal: Journal) -> Iterator[Verdict]:
    for reply in journal.replies.values():
        with suppress(OatError):
            yield verdict_in(reply.text, sys.maxsize)
