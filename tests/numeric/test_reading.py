"""Tables of episodes, in every form that oat reads."""

import json
import lzma

import h5py
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oat
from oat._data.readers import ReadOptions, stream
from oat._numeric.space import in_order

TABLE = """episode,time,success,task_id,note,observation.a,observation.b,action
007,10.0,0,lift,x,1,2,0.5
b,0.0,0,push,y,5,6,0.7
007,10.5,1,lift,z,3,,0.6
"""
FIRST = [[1, 2, 0.5], [3, np.nan, 0.6]]


def written(folder, text, name="t.csv"):
    (folder / name).write_text(text)
    return folder / name


def assert_is_the_table(runs):
    assert [(run.id, run.task_id, run.success, len(run.steps)) for run in runs] == [
        ("007", "lift", True, 2),
        ("b", "push", False, 1),
    ]
    series = runs[0].series
    assert (series.observations, series.actions) == (["observation.a", "observation.b"], ["action"])
    np.testing.assert_array_equal(series.values, FIRST)
    np.testing.assert_array_equal(series.times, [0, 0.5])


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", "\t"),
        TABLE.replace("\n", "\r\n") + "\r\n\r\n",
        "\ufeff\n" + TABLE.replace("\nb", "\n,,,,,,,\n\nb"),
        TABLE.replace(",", ";").replace("0.", "0,").replace("\n", ";;\n"),
        TABLE.replace("\n007", "\n-,-,-,-,-,-,-,-\n007", 1),
        "A title\n" + TABLE.replace("note", "n" * 70_000),
        TABLE.replace(",", ", "),
        "sep=,\r\nObservations of May,,\r\n\r\n" + TABLE,
        TABLE.replace("3,,", "3,N/A,").replace("10.0", "23:59:59.5").replace("10.5", "0:00:00"),
        TABLE.replace("10.0", "2024-05-31T10:00:00Z").replace("10.5", "2024-05-31T12:00:00.5+02:00"),
    ],
    ids=[
        *("plain", "tabs", "windows", "blank rows", "decimal commas", "dashes", "long header", "spaces", "title"),
        *("past midnight", "zones"),
    ],
)
def test_each_dialect_gives_the_same_episodes(tmp_path, text):
    runs = oat.read(written(tmp_path, text))
    runs[0].task_id, runs[1].task_id = runs[0].task_id.strip(), runs[1].task_id.strip()
    assert_is_the_table(runs)


@pytest.mark.parametrize(("ids", "expected"), [(["1.0", "2.0"], ["1", "2"]), (["1.0", "1.1"], ["1.0", "1.1"])])
def test_whole_ids_saved_as_floats(tmp_path, ids, expected):
    text = "episode,observation\n" + "".join(f"{name},5\n" for name in ids)
    assert [run.id for run in oat.read(written(tmp_path, text))] == expected


def test_each_container_gives_the_same_episodes(tmp_path):
    frame = pd.read_csv(written(tmp_path, TABLE), dtype={"episode": str})
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.xz").write_bytes(lzma.compress(TABLE.encode()))
    converted = written(tmp_path, "\n".join(msgspec.json.encode(run).decode() for run in oat.read(frame)), "t.jsonl")
    columns = {name: frame[name].to_numpy() for name in frame}
    for source in tmp_path / "t.parquet", tmp_path / "t.csv.xz", converted, frame, pa.table(frame), columns:
        assert_is_the_table(oat.read(source))


def test_arrays_in_memory():
    states = np.arange(6.0).reshape(3, 2)
    [run] = oat.read({"id": "e", "success": True, "observation": {"arm": states}, "action": np.ones((2, 1))})
    assert (run.id, run.success, run.series.times) == ("e", True, None)
    assert run.series.channels == ["observation.arm.0", "observation.arm.1", "action.0"]
    np.testing.assert_array_equal(run.series.values, [[0, 1, 1], [2, 3, 1], [4, 5, np.nan]])
    for source, count in (states, 1), ([states, states[:2]], 2), (np.stack([states] * 3), 3):
        assert [run.series.channels for run in oat.read(source)] == [["observation.0", "observation.1"]] * count
    with pytest.raises(oat.OatError, match="`time` must be an array with a row for each step"):
        oat.read({"observation": states, "time": [0]})


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_lerobot_data_set(tmp_path, version):
    features = {
        "observation.state": {"dtype": "float32", "shape": [2], "names": {"motors": ["hip", "knee"]}},
        "observation.images.top": {"dtype": "image"},
        "observation.prompt": {"dtype": "string"},
    }
    for folder in "meta/episodes/chunk-000", "data/chunk-000":
        (tmp_path / folder).mkdir(parents=True)
    written(tmp_path, json.dumps({"codebase_version": version, "features": features}), "meta/info.json")
    written(tmp_path, '{"episode_index": 0, "length": 2}\n', "meta/episodes.jsonl")
    pq.write_table(pa.table({"episode_index": [0, 1]}), tmp_path / "meta/episodes/chunk-000/file-000.parquet")
    frames = pa.table(
        {
            "observation.state": pa.array([[1, 2], [3, 4], [5, 6], None], pa.list_(pa.float32())),
            "observation.embedding": pa.array([[0.5] * 3] * 4, pa.list_(pa.float32(), 3)),
            "observation.images.top": [{"bytes": b"png", "path": "a.png"}] * 4,
            "observation.prompt": ["lift"] * 4,
            "action": [[0.25]] * 4,
            "timestamp": pa.array([0, 0.5, 0, 0.5], pa.float32()),
            "episode_index": [0, 0, 1, 1],
            "task_index": [3] * 4,
            "next.success": [False, True, False, False],
        }
    )
    files = {"file-000": frames} if version == "v3.0" else {"episode_000000": frames[:2], "episode_000001": frames[2:]}
    for name, table in files.items():
        pq.write_table(table, tmp_path / f"data/chunk-000/{name}.parquet")
    first, second = oat.read(tmp_path)
    assert [(run.id, run.task_id, run.success) for run in (first, second)] == [("0", "3", True), ("1", "3", False)]
    np.testing.assert_array_equal(first.series.values[1], [3, 4, 0.5, 0.5, 0.5, 0.25])
    np.testing.assert_array_equal(second.series.values[:, 0], [5, np.nan])
    assert first.series.labels["observation.state.1"] == "observation.state.knee"


def lerobot(folder, frames, names=None):
    """A data set of one episode of two rows."""
    features = {name: {"dtype": "float32", "shape": [np.size(cell)], "names": names} for name, cell in frames.items()}
    for part in "meta", "data":
        (folder / part).mkdir(parents=True)
    written(folder, json.dumps({"codebase_version": "v3.0", "features": features}), "meta/info.json")
    columns = {name: [cell] * 2 for name, cell in (frames | {"episode_index": 4}).items()}
    pq.write_table(pa.table(columns), folder / "data/file-000.parquet")
    return folder


def test_lerobot_columns_come_from_its_features_whatever_they_are_called(tmp_path):
    told = {"next.reward": 1.0, "is_last": 0.0, "frame_index": 0, "is_episode_successful": 0.0}
    [run] = oat.read(lerobot(tmp_path, {"joints": [1.0, 2.0], "grip": 0.5, "arm_command": [3.0]} | told))
    assert (run.series.observations, run.series.actions) == (["joints.0", "joints.1", "grip"], ["arm_command.0"])
    assert run.success is False


def test_lerobot_outcome_beside_the_frames(tmp_path):
    lerobot(tmp_path, {"state": [1.0]})
    written(tmp_path, '{"episode_index": 4, "success": true, "stars": 2}\n', "meta/episodes.jsonl")
    assert oat.read(tmp_path)[0].success is True
    assert oat.read(tmp_path, outcome="stars", threshold=3)[0].success is False


def test_entries_of_a_vector_are_matched_by_name(tmp_path):
    def series(*names):
        folder = lerobot(tmp_path / "-".join(("set", *names)), {"observation.state": [1.0, 2.0]}, list(names))
        return oat.read(folder)[0].series

    fitted = series("hip", "knee")
    assert in_order(series("knee", "hip"), fitted)[0].tolist() == [2, 1]
    assert in_order(series(), fitted)[0].tolist() == [1, 2]
    with pytest.raises(oat.OatError, match=r"no column `observation\.state\.knee`"):
        in_order(series("hip", "ankle"), fitted)


def test_robomimic(tmp_path):
    with h5py.File(tmp_path / "other.bin", "w") as other:
        other["secret"] = [7.0, 7.0]
    with h5py.File(tmp_path / "lift.hdf5", "w") as file:
        file.create_group("data").attrs["env_args"] = '{"env_name": "Lift"}'
        for name, rewards in ("demo_10", [0, 0]), ("demo_2", [1, 0]):
            demo = file["data"].create_group(name)
            demo.update({"obs/eef": [[1, 2], [3, 4]], "obs/camera": np.zeros((2, 4, 4, 3), "u1"), "states": [9, 9]})
            demo.update({"actions": [[0.5], [0.6]], "rewards": rewards, "dones": [0, 1]})
            demo["obs/linked"] = h5py.ExternalLink("other.bin", "secret")
    runs = oat.read(tmp_path)
    assert [(run.id, run.task_id, run.success) for run in runs] == [
        ("demo_2", "Lift", True),
        ("demo_10", "Lift", False),
    ]
    assert runs[0].series.channels == ["observation.eef.0", "observation.eef.1", "action.0"]
    assert runs[0].series.values.tolist() == [[1, 2, 0.5], [3, 4, 0.6]]
    (tmp_path / "lift.hdf5").write_bytes((tmp_path / "lift.hdf5").read_bytes()[:900])
    with pytest.raises(oat.OatError, match="damaged or cut off"):
        oat.read(tmp_path)


@pytest.mark.parametrize(
    ("delimiter", "cells", "value"),
    [
        ("\t", ["1,250", "0.5"], 1250),
        ("\t", ["1,250", "0,5"], 1.25),
        ("\t", ["1,250", "0,125"], 1.25),
        ("\t", ["1,250", "2,000,000"], 1250),
        ("\t", ["1,250", "7"], None),
        (";", ["1,250", "7"], 1.25),
        (";", ["1,250", "0.5"], 1250),
        (";", ["1.250", "0,5"], 1250),
        (";", ["1.250,5", "7"], 1250.5),
        (";", ["1\u00a0250", "7"], 1250),
        (",", ['"1,250"', "7"], 1250),
    ],
)
def test_a_mark_before_three_digits_follows_the_other_cells(tmp_path, delimiter, cells, value):
    rows = ["episode", "observation.a", "observation.b"], ["e", *cells]
    [found] = stream(written(tmp_path, "\n".join(delimiter.join(row) for row in rows) + "\n"))
    assert found.series.values[0, 0] == value if value else "`observation.a`: the mark in '1,250'" in found.error


def test_the_ur3_log_reads_as_published(shared):
    columns = {
        "episode": "cycle",
        "observation": ["Current_*", "Temperature_*", "Speed_*", "Tool_current"],
        "failure": ["Robot_ProtectiveStop", "grip_lost"],
    }
    runs = oat.read(shared / "data/ur3/original.csv", columns=columns)
    assert sum(len(run.steps) for run in runs) == 7409
    assert (len(runs), sum(run.success for run in runs), len(runs[0].series.channels)) == (240, 133, 19)
    assert runs[0].series.values[0, :2].tolist() == [0.109627604, -2.024668694]
    assert runs[0].series.times[1] == pytest.approx(1.005)


def test_a_label_never_becomes_a_channel(tmp_path):
    path = written(tmp_path, "run,v,reward,broke\n1,5,0.2,no\n1,6,0.9,no\n2,7,0.1,yes\n")
    runs = oat.read(
        path, columns={"episode": "run", "observation": "*", "failure": "broke"}, outcome="reward", threshold=0.5
    )
    assert [(run.series.channels, run.success) for run in runs] == [(["v"], True), (["v"], False)]


def test_in_a_folder_a_file_may_be_one_episode_and_other_tables_are_left_alone(tmp_path):
    written(tmp_path, "observation.a,action\n1,2\n3,4\n", "first.csv")
    labels = written(tmp_path, "id,success\nfirst,1\n", "labels.csv")
    [run] = oat.read(tmp_path, labels=labels)
    assert (run.id, run.success, len(run.steps)) == ("first.csv", True, 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3,,", "3,oops,", r"row 4 \(id 007\): column `observation.b`: 'oops' is not a number"),
        ("10.5", "9", r"row 4 \(id 007\): column `time`: time runs backwards, by 1 since row 2"),
        ("10.5", "noon", r"row 4 \(id 007\): column `time`: 'noon' is no time"),
        ("10.5,1", "10.5,perhaps", r"row 4 \(id 007\): column `success`: 'perhaps' is neither"),
        (",,0.6\n", "", r"row 4 \(id 007\): it has 6 cells, and the header has 8"),
    ],
)
def test_a_bad_cell_costs_its_episode_and_is_named(tmp_path, old, new, message):
    path = written(tmp_path, TABLE.replace(old, new))
    with pytest.warns(oat.OatWarning, match=rf"t\.csv, {message}"):
        assert [run.id for run in oat.read(path)] == ["b"]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (TABLE.replace("episode", "trial"), None, "no column `episode`"),
        (TABLE.replace("observation.", ""), None, "no column's name starts with `observation`"),
        (TABLE.replace("observation.b", "observation.a"), None, "two columns called `observation.a`"),
        (TABLE, {"time": "clock"}, "no column `clock` for the role time"),
        (TABLE.splitlines()[0], None, "has no rows"),
    ],
)
def test_a_bad_table_is_named_with_the_remedy(tmp_path, text, columns, message):
    [skipped] = stream(written(tmp_path, text), ReadOptions(columns=columns))
    assert "t.csv" in skipped.error
    assert message in skipped.error


def test_a_table_of_text_runs_is_still_text():
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    [run] = oat.read(pa.table({"episode": [1], "observation_count": [2], "messages": [messages]}))
    assert (run.series, run.task) == (None, "Hi")
