"""Hiding likely secrets in a diagnosis, for whatever shows more of it than its line."""

from __future__ import annotations

from msgspec.structs import replace

from oat._data.diagnosis import Diagnosis, Difference, Evidence, Quote, StepDiagnosis, secrets_of
from oat._data.masking import Masker, texts_in
from oat._data.runs import Run
from oat._io.masking import MASK, KnownSecrets


def masked_diagnosis(diagnosis: Diagnosis, masker: Masker) -> Diagnosis:
    """Mask the run, its comparison, and what quotes them. The comparison's other successes are dropped."""
    comparison = diagnosis.comparison
    known = secrets_of(diagnosis, masker)
    run = masker.value(diagnosis.run, known)

    def difference(found: Difference) -> Difference:
        def side(value: str | None) -> str | None:
            is_secret = masker.is_named_secret(found.argument, value)
            return value and (MASK if is_secret else masker.quotation(value, known))

        argument = masker.without(found.argument, known)
        return replace(found, argument=argument, value=side(found.value), expected=side(found.expected))

    def evidence(found: Evidence) -> Evidence:
        pattern, reason = masker.quotation(found.pattern, known), masker.quotation(found.reason, known)
        quotes = [replace(quote, text=_quoted(masker, quote, diagnosis.run, run, known)) for quote in found.quotes]
        tool = found.tool and masker.without(found.tool, known)
        return replace(found, pattern=pattern, reason=reason, tool=tool, quotes=quotes)

    def step(found: StepDiagnosis) -> StepDiagnosis:
        return replace(
            found,
            agent=found.agent and masker.without(found.agent, known),
            evidence=found.evidence and list(map(evidence, found.evidence)),
            precedents=found.precedents and [replace(p, run=masker.text(p.run)) for p in found.precedents],
        )

    if comparison:
        rows = [replace(row, differences=list(map(difference, row.differences))) for row in comparison.rows]
        success = masker.value(comparison.success, known)
        comparison = replace(comparison, success=success, rows=rows, others=[])
    if deviation := diagnosis.deviation:
        channels = [replace(channel, name=masker.text(channel.name)) for channel in deviation.channels]
        diagnosis = replace(diagnosis, deviation=replace(deviation, channels=channels))
    steps = list(map(step, diagnosis.steps))
    return replace(diagnosis, run=run, steps=steps, comparison=comparison)


def _quoted(masker: Masker, quote: Quote, run: Run, masked: Run, known: KnownSecrets) -> str:
    """The quote as it reads in the masked run, also where it starts or ends inside a secret."""
    if any(quote.text in text for _, text in texts_in(_part(masked, quote))):
        return quote.text
    shown = quote.text
    for name, text in texts_in(_part(run, quote)):
        is_all_secret = masker.is_named_secret(name, text)
        if (start := text.find(quote.text)) >= 0:
            return MASK if is_all_secret else masker.excerpt(text, start, start + len(quote.text), known)
        if is_all_secret:  # The quote may be JSON that holds several arguments.
            shown = shown.replace(f'"{text}"', f'"{MASK}"')
    return masker.quotation(shown, known)


def _part(run: Run, quote: Quote) -> object:
    if quote.step is None or quote.part == "task":
        return run.task
    step = run.steps[quote.step]
    return getattr(step.calls[quote.call] if quote.part in ("arguments", "result") else step, quote.part)
