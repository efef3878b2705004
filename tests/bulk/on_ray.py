"""Run by test_ray.py in a process of its own, since Ray reads its settings on import: MODEL RUNS FOLDER."""

import json
import os
import signal
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

import oat
from oat._apps.bulk.cluster import connected
from oat._apps.bulk.job import Job
from oat._apps.bulk.layouts import JSONL
from oat._apps.bulk.ray import on_ray, score_dataset
from oat._apps.bulk.shards import shards
from oat._data.readers import chunks
from oat._model.scorer import Scorer
from oat_embed import StaticEncoder

model_path, runs, folder = map(Path, sys.argv[1:])


class Mortal(StaticEncoder):
    """An encoder that kills the first actor to reach its second batch."""

    def __init__(self, encoder, grave):
        super().__init__(encoder.vocabulary, encoder.table, encoder.scales)
        self.grave, self.batches = grave, 0

    def encode(self, texts):
        self.batches += 1
        if self.batches == 2 and not self.grave.exists():
            self.grave.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().encode(texts)


class Broken:
    def encode(self, texts):
        return [[1.0]]


def without_encoder():
    parts = model._scorer.parts
    return replace(parts, source=replace(parts.source, table=None, recipe=replace(parts.source.recipe, encoder=None)))


def mortal(name):
    return Scorer(
        without_encoder(), Mortal(model._scorer.space.encoder, folder / f"{name}.killed"), model._scorer.fingerprint
    )


model = oat.load(model_path)
with connected("local", 2):
    import psutil  # Ray brings it.
    import ray

    lines = ray.data.read_text(str(runs))
    records = [json.loads(line) for line in runs.read_text().splitlines()[60:90]]
    del records[0]["id"]
    found = {
        "lines": score_dataset(mortal("lines"), lines).take_all(),
        "rows": model.score_dataset(ray.data.from_items(records), alpha=0.2, explain=True).take_all(),
    }
    job = Job(scorer=mortal("shards"), layout=JSONL)
    results = on_ray(job, shards(chunks(runs), job.options), None)
    found["shards"] = b"".join(scored.data for scored in results).decode()
    broken = Scorer(without_encoder(), Broken())
    try:
        list(on_ray(Job(scorer=broken, layout=JSONL), islice(shards(chunks(runs), job.options), 1), 1))
    except oat.OatError as error:
        found["refusal"] = str(error)
    found["listening"], found["commands"] = [], []
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            found["listening"] += [socket.laddr.ip for socket in process.net_connections()]
            found["commands"].append(" ".join(process.cmdline()[:3]))
(folder / "found.json").write_text(json.dumps(found))
