"""From the runs of two builds to a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from statistics import fmean

from msgspec.structs import replace

from oat._apps.compare.blocks import Block, blocks_of, entries_in
from oat._apps.compare.measuring import HIGHEST_SCORE, SCORE, Measured, Move
from oat._apps.compare.missing import missing_from_after
from oat._apps.compare.result import LISTED_TASKS, BrokenRule, ComparisonResult, Missing, TaskChange, Verdict
from oat._apps.compare.rules import broken_rules, rulebook_of
from oat._apps.compare.scoring import FEWEST_TO_FIT, fitted, folds_of, has_seen
from oat._apps.compare.sides import Entry, Sides, entries_of, has_known_task
from oat._checks.rules.checker import Rulebook
from oat._checks.rules.reading import RuleFile
from oat._data.diagnosis import Diagnosis
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import Masker
from oat._errors import OatError
from oat._explain.contrasts import Sample, find_contrasts
from oat._io.text import counted, one_line
from oat._model.scorer import Scorer

_VERDICTS: tuple[Verdict, ...] = "worse", "incomplete", "better", "no significant change", "too few runs"
"""The first that any measure gives is the verdict."""
_NEGLIGIBLE_SHARE = 0.1
"""If no more of the tasks than this lack outcomes, they are not worth a model."""
_LONGEST_NAME = 160


def compare(
    sides: Sides,
    model: Scorer | None,
    rules: RuleFile,
    masker: Masker,
    *,
    subset: bool,
    progress: Callable[[str], None] = lambda message: None,
) -> ComparisonResult:
    """Compare by outcomes where both sides have them, and otherwise by scores."""
    masker = masker.plus(model.masks if model else ())
    return _Comparison(sides, model, masker, progress).result(subset, rulebook_of(rules, model, sides))


class _Comparison:
    def __init__(self, sides: Sides, model: Scorer | None, masker: Masker, progress: Callable[[str], None]) -> None:
        self._sides, self._model, self._masker, self._progress = sides, model, masker, progress
        self._notes = list(_notes_on(sides))
        self._scorers: dict[int, Scorer] = {}
        """The model that scored each row."""

    def result(self, is_subset: bool, book: Rulebook | None) -> ComparisonResult:
        missing = self._missing()
        measured = self._measured()
        measures = [one.measure(self._sides.is_paired) for one in measured]
        verdicts: list[Verdict] = [measure.verdict for measure in measures]
        rules: list[BrokenRule] = []
        if book:
            breaking, rules = broken_rules(book, self._sides, self._masker)
            measures.append(breaking.measure(self._sides.is_paired))
            # An agent can keep every rule and still do no work, so rules can fail the gate but never pass it.
            verdicts += ["worse"] * (measures[-1].verdict == "worse")
        if any(not is_subset or found.what == "task id" for found in missing):
            verdicts.append("incomplete")
        verdict = min(verdicts, key=_VERDICTS.index, default=_VERDICTS[-1])
        if verdict == "too few runs":
            self._notes.insert(0, "Even a large change could pass unseen. Add tasks, or run each more often.")
        if missing and not is_subset:
            self._notes.insert(0, "Run or grade those again. If AFTER was meant to be partial, say so with `--subset`.")
        moves = [move for one in measured for move in one.moves()] if self._sides.is_paired else []
        moves.sort(key=lambda move: (move.worsening < 0, -abs(move.worsening), -sum(map(len, move.values))))
        return ComparisonResult(
            verdict=verdict,
            regressed=verdict in ("worse", "incomplete"),
            passed=verdict in ("better", "no significant change") and not self._sides.skipped,
            paired=self._sides.is_paired,
            measures=measures,
            differences=self._differences(),
            tasks=[self._task_change(move, rank < LISTED_TASKS) for rank, move in enumerate(moves)],
            missing=missing,
            rules=rules,
            notes=self._notes,
        )

    def _missing(self) -> list[Missing]:
        missing = []
        for lack, entry in sorted(missing_from_after(self._sides), key=lambda found: found[1].row):
            task, run = self._names(entry)
            missing.append(Missing(what=lack, name=task if lack in ("task", "trial") else run))
        return missing

    def _names(self, entry: Entry) -> tuple[str, str]:
        """The masked names of the task and of the run."""
        shown = self._masker.run(self._sides.run(entry.row))
        task = shown.id if self._sides.is_by_run_id else shown.task_id or shown.task
        return one_line(task, _LONGEST_NAME), one_line(shown.id, _LONGEST_NAME)

    def _measured(self) -> list[Measured]:
        by_outcome, by_score = blocks_of(self._sides)
        measured = [Measured.of_outcomes(by_outcome)] if by_outcome else []
        if len(by_score) > _NEGLIGIBLE_SHARE * (len(by_outcome) + len(by_score)):
            if scored := self._scored(by_score, is_needed=not by_outcome):
                measured.append(scored)
            else:
                self._notes.append("The runs with no outcome are too few to compare by their scores.")
        elif ungraded := sum(entry.success is None for entry in self._sides.entries):
            self._notes.append(f"Left out for lack of an outcome: {counted(ungraded, 'run')}.")
        return measured

    def _scored(self, blocks: list[Block], is_needed: bool) -> Measured | None:
        if not SCORE.can_tell(blocks):
            return None
        if self._model is not None and not has_seen(self._model, self._sides):
            return Measured.of_scores(blocks, self._scores(self._model, blocks))
        folds = folds_of(self._sides, blocks)
        blocks = [block for fold in folds for block in fold.blocks]
        if not SCORE.can_tell(blocks):
            return None
        if (fewest := min(len(fold.reference) for fold in folds)) < FEWEST_TO_FIT:
            if not is_needed:
                return None
            raise OatError(
                "runs with no outcome are compared by their scores, and BEFORE has too few successes for a model "
                f"({fewest} to spare). Grade both sides, add runs that went well, or give a model fitted on other runs."
            )
        if self._model is not None:
            self._notes.append("The given model was not used: it was fitted on some of these runs.")
        self._notes.append("Where outcomes are missing, a model was fitted on part of BEFORE and scored the rest.")
        scores: dict[int, float] = {}
        for fold in folds:
            self._progress(f"Fitting a model on {counted(len(fold.reference), 'run')} of BEFORE.")
            scores |= self._scores(fitted(self._sides, fold, self._model, self._masker), fold.blocks)
        return Measured.of_scores(blocks, scores)

    def _scores(self, scorer: Scorer, blocks: list[Block]) -> dict[int, float]:
        rows = [entry.row for entry in entries_in(blocks) if not entry.has_crashed]
        crashed = {entry.row: HIGHEST_SCORE for entry in entries_in(blocks) if entry.has_crashed}
        self._scorers |= dict.fromkeys(rows, scorer)
        results = zip(rows, scorer.stream(map(self._sides.run, rows)), strict=True)
        return crashed | {row: result.score for row, result in results if isinstance(result, Diagnosis)}

    def _differences(self) -> list[str]:
        sides, sample = self._sides, Sample()
        for tasks, is_after in (sides.before, False), (sides.after, True):
            for task in sides.shared if sides.is_paired else tasks:
                for entry in tasks[task]:
                    sample.add(sides.run(entry.row), is_after)
        nouns = "runs in AFTER", "runs in BEFORE"
        return [contrast.sentence for contrast in find_contrasts(sample, self._masker, nouns)]

    def _task_change(self, move: Move, is_listed: bool) -> TaskChange:
        task, run_id = self._names(move.example)
        change = TaskChange(
            task=task,
            measure=move.scale.name,
            is_worse=move.worsening > 0,
            before=move.scale.highest * fmean(move.values.before),
            after=move.scale.highest * fmean(move.values.after),
            runs_before=len(move.values.before),
            runs_after=len(move.values.after),
            run=run_id,
        )
        if change.is_worse and move.example.has_crashed:
            return replace(change, reason="It crashed before the first turn.")
        run, scorer = self._sides.run(move.example.row), self._scorers.get(move.example.row, self._model)
        if not (is_listed and change.is_worse and scorer):
            return change
        suspect = masked_diagnosis(scorer.diagnose([run], explain=True)[0], self._masker).suspect
        reasons = [evidence.reason for evidence in suspect.evidence or () if evidence.specific]
        return replace(change, step=suspect.index, reason=reasons[0]) if reasons else change


def _notes_on(sides: Sides) -> Iterator[str]:
    if not sides.is_paired:
        has_ids = all(any(entry.task_id for entry in entries_of(side)) for side in (sides.before, sides.after))
        cause = f"{counted(len(sides.shared), 'task')} in common" if has_ids else "no task ids or requests in common"
        yield (
            f"With {cause}, the runs are not paired, and harder tasks would look like a worse agent. "
            "Run both sides on the same tasks, and name the field that holds the task with `--task-id`."
        )
    else:
        if new := len(sides.after) - len(sides.shared):
            yield f"Left out: {counted(new, 'task')} that only AFTER has."
        if unnamed := sum(not has_known_task(task, entries) for task, entries in sides.before.items()):
            yield f"Left out: {counted(unnamed, 'run')} of BEFORE on an unknown task."
    for name, tasks in ("BEFORE", sides.before), ("AFTER", sides.after):
        if crashed := sum(entry.has_crashed and not entry.success for entry in entries_of(tasks)):
            yield f"Counted as failed: {counted(crashed, 'run')} of {name} that crashed before the first turn."
    if sides.copies:
        yield f"Left out: {counted(sides.copies, 'run')} that only repeated another."
    if sides.skipped:
        yield f"Left out: {counted(sides.skipped, 'input')} that could not be read."
