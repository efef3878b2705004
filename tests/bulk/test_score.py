"""`oat score`: its routes, its formats and its progress."""

import csv
import io
import json
import os
import pickle

import pyarrow.parquet
import pytest
from rich.console import Console
from typer.testing import CliRunner

import oat
from oat._apps.bulk import layouts, shards
from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.progress import Totals, shown
from oat._apps.bulk.workers import in_workers
from oat._cli import app
from oat._data.readers import ReadOptions, Tally, chunks

SECRET = "sk-" + "a1B2" * 8


def score(*arguments):
    return CliRunner().invoke(app, ["score", *map(str, arguments)])


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def shards_of(source):
    return list(shards.shards(chunks(source), ReadOptions()))


def test_results_equal_the_librarys_with_an_error_line_in_place_of_a_broken_one(model, many, expected):
    results = lines(expected)
    assert "many.jsonl, line 8" in results.pop(7)["error"]
    with pytest.warns(match="line 8"):
        runs = oat.read(many)
    assert results == [diagnosis.to_dict() for diagnosis in model.score(runs)]


def test_workers_give_the_same_bytes_and_the_same_summary(model_path, many, expected, tmp_path):
    assert len(shards_of(many)) > 3
    done = score(model_path, many, "--workers", 2, "-o", tmp_path / "out.jsonl")
    assert done.exit_code == 3
    assert (tmp_path / "out.jsonl").read_bytes() == expected
    assert [path.name for path in tmp_path.iterdir()] == ["out.jsonl"]
    results = lines(expected)
    assert f"Read {len(results) - 1} runs" in done.stderr
    assert f"{sum(result.get('flagged', 0) for result in results)} flagged at alpha 0.1" in done.stderr


def test_a_score_depends_on_neither_order_nor_batch(model_path, many, expected, tmp_path):
    (tmp_path / "some.jsonl").write_text("\n".join(many.read_text().splitlines()[:10:-7]))
    assert lines(score(model_path, tmp_path / "some.jsonl").stdout) == lines(expected)[:10:-7]


def test_input_is_read_only_a_little_ahead_of_the_results_and_no_variable_is_left(model, simulated, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    taken, environment = [], dict(os.environ)
    (shard,) = shards_of(simulated.failures[:2])

    def endless():
        while True:
            taken.append(1)
            yield shard

    results = in_workers(Job(scorer=model._scorer, layout=layouts.JSONL), endless(), 2)
    for done in range(1, 30):
        next(results)
        assert len(taken) <= done + 6
        assert os.environ == environment
    results.close()


def test_small_files_share_a_shard_and_a_large_document_is_shared_out(model, simulated, tmp_path, monkeypatch):
    (tmp_path / "folder").mkdir()
    for number, run in enumerate(simulated.failures):
        (tmp_path / "folder" / f"{number:02}.json").write_text(json.dumps(run))
    (tmp_path / "array.json").write_text(json.dumps(simulated.failures))
    (together,) = shards_of(tmp_path / "folder")
    monkeypatch.setattr(shards, "_LARGE_FILE", 50_000)
    monkeypatch.setattr(shards, "_STEPS", 50)
    job = pickle.loads(pickle.dumps(Job(scorer=model._scorer, layout=layouts.JSONL)))
    apart = [job(shard) for shard in shards_of(tmp_path / "array.json")]
    assert len(apart) > 3
    assert b"".join(scored.data for scored in apart) == job(together).data
    assert sum(scored.tally.runs for scored in apart) == len(simulated.failures)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [without_nulls(inner) for inner in value] if isinstance(value, list) else value


def test_parquet_and_csv_hold_what_jsonl_does(model_path, many, tmp_path, monkeypatch):
    monkeypatch.setattr(layouts, "_ROW_GROUP_BYTES", 1)
    monkeypatch.setattr(shards, "_BYTES", 1)
    sources = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    for source, part in zip(sources, (slice(20), slice(60, 90)), strict=True):
        source.write_text("\n".join(many.read_text().splitlines()[part]))
    for ending in ("jsonl", "parquet", "csv"):
        assert score(model_path, *sources, "--explain", "-o", tmp_path / f"out.{ending}").exit_code == 3
    results = lines((tmp_path / "out.jsonl").read_text())
    rows = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    rows = [row | {"metadata": json.loads(row["metadata"] or "null")} for row in rows]
    assert without_nulls(rows) == without_nulls(results)
    for result, row in zip(results, csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())), strict=True):
        assert (row["id"], row["error"]) == (result["id"], result.get("error", ""))
        if "error" not in result:
            assert (float(row["score"]), json.loads(row["flagged"])) == (result["score"], result["flagged"])
            assert json.loads(row["flagged_steps"]) == [step["index"] for step in result["steps"] if step["flagged"]]
            assert row["reasons"] == " ".join(result["steps"][int(row["suspect_index"])]["reasons"])


def test_tables_keep_the_ids_of_spans(model, simulated):
    (run,) = oat.read(simulated.failures[:1])
    run.trace_id, run.span_id = "ab12", "root"
    for index, step in enumerate(run.steps):
        step.trace_id, step.span_id = "ab12", f"span{index}"
    row = model.score(run)[0].to_dict()
    (stored,) = layouts.arrow_batch([row]).to_pylist()
    assert without_nulls(stored | {"metadata": row["metadata"]}) == without_nulls(row)
    assert layouts.CSV.encode([row]).decode().endswith(f",ab12,span{row['suspect']['index']}\r\n")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "a;=1", "a\n=1", "\uff1d1"])
def test_no_csv_cell_is_a_formula(text):
    data = layouts.CSV.encode([{"id": text, "error": text}]).decode()
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(data), delimiter=separator) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) for cell in cells)


def test_reasons_are_masked_and_scores_are_not(model_path, simulated, tmp_path):
    call = {"id": "x", "type": "function", "function": {"name": f"delete_{SECRET}", "arguments": "{}"}}
    run = simulated.unseen[0]
    ending = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "x", "content": "done"}]
    (tmp_path / "run.jsonl").write_text(json.dumps(run | {"messages": run["messages"] + ending}))
    plain, masked, custom = (
        score(model_path, tmp_path / "run.jsonl", "--explain", *options).stdout
        for options in (["--no-mask"], [], ["--mask", "delete_"])
    )
    assert SECRET in plain
    assert "a1B2" not in masked
    assert "delete_" in masked
    assert "delete_" not in custom
    assert json.loads(plain)["score"] == json.loads(masked)["score"]


@pytest.mark.parametrize("options", [[], ["--explain"]])
def test_metadata_is_masked_by_default_and_by_the_models_patterns(model, simulated, tmp_path, monkeypatch, options):
    monkeypatch.setattr(model._scorer, "masks", [r"BADGE-\d+"])
    monkeypatch.setattr("oat._cli.options.load", lambda *_, **__: model._scorer)
    metadata = {"client": {"password": "plum4orchard"}, "operator": "BADGE-31", "trial": 2}
    (tmp_path / "run.jsonl").write_text(json.dumps(simulated.failures[0] | {"metadata": metadata}))
    masked, plain = (
        json.loads(score("model.oat", tmp_path / "run.jsonl", *options, *more).stdout)["metadata"]
        for more in ([], ["--no-mask"])
    )
    assert masked == {"client": {"password": "[masked]"}, "operator": "[masked]", "trial": 2}
    assert plain == metadata | {"operator": "[masked]"}


@pytest.mark.parametrize("explain", [False, True])
def test_a_line_hides_a_secret_that_only_a_step_names(model, model_path, simulated, tmp_path, explain):
    run = simulated.failures[0] | {"metadata": {"note": "they typed plum4orchard"}}
    run["messages"] = [*run["messages"], {"role": "user", "content": "My password=plum4orchard"}]
    (tmp_path / "run.jsonl").write_text(json.dumps(run))
    line = json.loads(score(model_path, tmp_path / "run.jsonl", *["--explain"] * explain).stdout)
    [diagnosis] = model.score(run, explain=explain)
    assert line["metadata"] == diagnosis.to_dict()["metadata"] == {"note": "they typed [masked]"}
    assert diagnosis.to_dict(mask_secrets=False)["metadata"] == run["metadata"]


def test_a_foreign_agent_brings_a_warning_unless_adapted_to(model_path, tmp_path):
    talk = [
        ("user", "Solve the integral of x^{n} exp(x)"),
        ("assistant", "By parts, the antiderivative is a polynomial"),
    ]
    runs = [{"messages": [{"role": role, "content": f"{text} {n}"} for role, text in talk]} for n in range(25)]
    (tmp_path / "maths.jsonl").write_text("\n".join(map(json.dumps, runs)))
    assert "--adapt" in score(model_path, tmp_path / "maths.jsonl").stderr
    adapted = score(model_path, tmp_path / "maths.jsonl", "--adapt")
    assert "--adapt" not in adapted.stderr
    assert "Read 25 runs" in adapted.stderr
    assert {result["calibrated"] for result in lines(adapted.stdout)} == {False}


def test_a_refused_job_leaves_every_file_as_it_was(model_path, files, tmp_path):
    contents = {"model.oat": model_path.read_bytes(), "runs.jsonl": files.failures.read_bytes(), "bad.jsonl": b"{\n"}
    contents |= {"old.csv": b'{"id": "older", "error": "It was cut short."}', "mine.partial": b"notes"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for source, output, reason in [
        ("runs.jsonl", "runs.jsonl", "both an input and the output"),
        ("runs.jsonl", "model.oat", "both an input and the output"),
        ("mine.partial", "mine", "both an input and the output"),
        ("bad.jsonl", "runs.jsonl", "something other than scores"),
        ("runs.jsonl", "mine", "is not oat's"),
        ("runs.jsonl", "out.jsonl.gz", "does not compress"),
        ("runs.jsonl", "missing/out.jsonl", "cannot write"),
        ("bad.jsonl", "old.csv", "no run could be read"),
    ]:
        assert reason in str(score(tmp_path / "model.oat", tmp_path / source, "-o", tmp_path / output).exception)
        assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == contents


def test_progress_gives_the_rate_and_the_time_left_apart_from_resumed_work():
    now, screen = [0.0], io.StringIO()
    totals = Totals(expected=1_000, clock=lambda: now[0])
    quarter = Scored(b"", Tally(), [1.0] * 400, flagged=0, size=250, checksum=0)
    now[0] = 5
    totals.add(quarter, resumed=True)
    with shown(totals, Console(file=screen), bar=False) as refresh:
        refresh()
        now[0] = 45
        totals.add(quarter)
        refresh()
    assert screen.getvalue() == "Scoring: 800 runs, 10 runs/s, 50%, 0:01:20 left\n"
    with shown(totals, Console(file=screen, force_terminal=True, width=120), bar=True) as refresh:
        refresh()
    assert screen.getvalue().count("0:01:20 left") > 1
