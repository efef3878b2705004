"""The two sides that are timed in a fresh process, each on one core."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec

from experiments.speed.timing import seconds
from oat._apps.bulk.job import Job
from oat._apps.bulk.layouts import JSONL
from oat._apps.bulk.parcels import parcels
from oat._apps.demo import simulate
from oat._data.readers import chunks
from oat._model.storage import load


def oat_seconds(model: Path, file: Path) -> float:
    """From bytes on disk to JSONL on disk, by the path of `oat score`, with the model and the kernels loaded."""
    job = Job(scorer=load(model), layout=JSONL)

    def score(source: Path | list[dict[str, object]]) -> None:
        with model.with_suffix(".results").open("wb") as stream:
            JSONL.write(stream, (job(parcel).data for parcel in parcels(chunks(source), job.options)))

    score(simulate(2, 0))
    return seconds(lambda: score(file))


def floor_seconds(tokenizer_json: str, file: Path, texts: list[str]) -> float:
    """Only parsing the file and tokenising the texts, each by the quickest call of its library."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(tokenizer_json)
    tokenizer.no_padding()
    tokenizer.no_truncation()

    def work() -> None:
        with file.open("rb") as stream:
            for record in stream if file.suffix == ".jsonl" else [stream.read()]:
                msgspec.json.decode(record)
        for start in range(0, len(texts), 1024):
            tokenizer.encode_batch_fast(texts[start : start + 1024], add_special_tokens=False)

    return seconds(work)
