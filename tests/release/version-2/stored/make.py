"""How this folder was made: a sample of each thing that oat keeps on disk, and the fields of each output.

From the root of the first release to write format 2: `python -m tests.release.version-2.stored.make`, with nothing but
this file in the folder. What it wrote here is frozen.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import oat
from oat._apps.serve.output import Output
from oat._apps.serve.store import open_store
from tests.release.outputs import (
    ALPHA,
    EPISODES,
    MODEL,
    RUNS,
    STORED,
    checked_steps,
    judged,
    lines_of,
    output_fields,
    printed,
    write_lines,
)
from tests.release.serving import events_for, server_fields, server_in
from tests.release.wide import FORMAT_2
from tests.serve.stand_ins import Receiver, listening
from tests.serve.traffic import as_json, as_records, eventually, traced


def write_compressed(name, data):
    (STORED / name).write_bytes(gzip.compress(data, mtime=0))


def write_fields(name, fields):
    """A field that is listed with its type need not be listed without."""
    typed = {field.rpartition(" ")[0] for field in fields}
    (STORED / name).write_text("".join(f"{field}\n" for field in fields if field not in typed))


def freeze_store(scratch, finished, waiting):
    """A server was stopped with a trace that lacks its root, a result that is not written and annotations not sent."""
    with listening(Receiver()) as receiver:
        with server_in(scratch / "first", receiver) as client:
            client.export(finished)
            eventually(lambda: client.metric("oat_annotations_total"))
            write_fields("server-fields.txt", server_fields(client))
        receiver.outage = 401
        shutil.rmtree(scratch / "state")
        with server_in(scratch / "second", receiver) as client:
            client.export(finished + waiting[:-1])
            client.results(1)
    with open_store(scratch / "second" / "store", 1 << 30) as store, store.transaction() as database:
        Output(store, None).queue(database, client.output.read_bytes())
    write_compressed("store.sqlite.gz", (scratch / "second" / "store" / "store.sqlite").read_bytes())
    write_lines(STORED / "late-root.json", waiting[-1:])


def freeze_sent_events(scratch):
    write_lines(STORED / "events.jsonl", events_for(STORED / "spans.scores.jsonl"))
    write_compressed("sent-events.sqlite.gz", (scratch / "state" / "oat" / "sent-events.sqlite").read_bytes())


def freeze_journals(scratch):
    judged("--journal", STORED / "verdicts.jsonl.journal")
    # The job is stopped just as it would write its output.
    stop = mock.patch.object(sys.modules["oat._cli.score"], "open_output", side_effect=InterruptedError)
    with stop, suppress(InterruptedError):
        printed("score", MODEL, RUNS, "-o", scratch / "scores.jsonl")
    shutil.copy(scratch / "scores.jsonl.partial", STORED)


def freeze_episodes():
    episodes = lines_of(printed("convert", EPISODES / "episodes.csv"))
    chosen = [episodes[0], episodes[-1]]
    # The origin is a path of the machine that converts.
    for episode in chosen:
        episode["series"]["origin"] = episode["series"]["origin"].removeprefix(f"{EPISODES}{os.sep}")
    write_lines(STORED / "episodes.jsonl", chosen)


def freeze_ignored_patterns():
    patterns = json.loads((FORMAT_2.folder / "patterns.json").read_text())["patterns"][::2]
    lines = ["# Known, and left as they are.", *(f"{pattern['id']}  {pattern['title']}" for pattern in patterns)]
    (STORED / "ignore.txt").write_text("\n".join(lines) + "\n")


def main(scratch):
    os.environ["XDG_STATE_HOME"] = str(scratch / "state")
    for name in "first", "second":
        (scratch / name).mkdir()
    runs = lines_of(RUNS.read_text())
    finished, waiting = as_records(traced(runs[1])), as_records(traced(runs[0]))
    write_compressed("spans.json.gz", as_json(finished + waiting))
    scores = printed("score", MODEL, STORED / "spans.json.gz", "--explain", *ALPHA)
    (STORED / "spans.scores.jsonl").write_text(scores)
    write_lines(STORED / "checks.jsonl", checked_steps(oat.load(MODEL)))
    freeze_store(scratch, finished, waiting)
    freeze_sent_events(scratch)
    freeze_journals(scratch)
    freeze_episodes()
    freeze_ignored_patterns()
    write_fields("fields.txt", output_fields(scratch))


if __name__ == "__main__":
    warnings.simplefilter("ignore", oat.OatWarning)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
