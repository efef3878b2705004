"""What a model of episodes finds, and what its scores depend on."""

import pickle
import re

import numpy as np
import pytest

import oat
from oat._apps.demo.drone import CHANNELS, simulate

pytestmark = pytest.mark.filterwarnings("ignore:Repeated ids")
ARRAYS = ("time", "wrong", *CHANNELS)


def scores(diagnosis):
    return [diagnosis.score, *(step.score for step in diagnosis.steps), *(step.live_score for step in diagnosis.steps)]


def first_rows(flight, count):
    return flight | {name: flight[name][:count] for name in ARRAYS}


def rows_of(flight):
    return [{name: flight[name][row] for name in ARRAYS} for row in range(len(flight["time"]))]


@pytest.fixture(scope="module")
def typical(drone_model, flights):
    """The good flight with the median score."""
    found = drone_model.score(flights[:20])
    return flights[sorted(range(20), key=lambda number: found[number].score)[10]]


def test_faults_are_flagged_where_they_begin(drone_model, flights):
    found = drone_model.score(flights)
    good, bad = found[:20], found[20:]
    assert sum(diagnosis.flagged for diagnosis in good) <= 4
    assert min(diagnosis.score for diagnosis in bad) > max(diagnosis.score for diagnosis in good)
    assert sum(-1 <= d.suspect.index - d.run.error_steps[0] <= 5 for d in bad) >= 6
    assert all([step for step in d.steps if step.flagged] == [d.suspect] for d in bad)


def drifting(flight):
    """From row 20 on."""
    drift = np.maximum(flight["time"] - flight["time"][20], 0) * 0.15
    return flight | {"observation.height": flight["observation.height"] + drift}


def test_a_slow_drift_is_found_long_before_its_peak(drone_model, flights):
    diagnoses = drone_model.score([drifting(flight) for flight in flights[:20]])
    peaks = [max(found.steps, key=lambda step: step.live_score).index for found in diagnoses]
    assert all(found.flagged for found in diagnoses)
    # In a few flights, noise just before the drift cannot be told from its start.
    assert sum(19 <= found.suspect.index <= 32 < peak for found, peak in zip(diagnoses, peaks, strict=True)) >= 14


def test_the_reason_for_a_slow_drift_is_true(drone_model, typical):
    flight = drifting(typical)
    [found] = drone_model.score(flight, explain=True)
    assert re.search(rf"From step {found.suspect.index} .*`observation.height`", " ".join(found.suspect.reasons))
    [height] = [channel for channel in found.deviation.channels if channel.name == "observation.height"]
    np.testing.assert_allclose(np.array(height.values, float), flight["observation.height"], atol=1e-5)
    assert found.suspect.precedents[0].run.startswith("sim0-")


def test_a_jolt_is_reported_with_its_size(drone_model, typical):
    values = typical["action.lift"].copy()
    values[-1] += 40
    [found] = drone_model.score(typical | {"action.lift": values}, explain=True)
    assert found.flagged
    assert found.suspect.index >= len(values) - 5
    sizes = re.findall(r"`action.lift` was (?:off by )?(\d+(?:\.\d+)?)", found.suspect.reasons[0])
    assert float(sizes[0]) == pytest.approx(40 / (len(values) - found.suspect.index), abs=0.5)


def test_an_episode_that_is_cut_short_is_flagged_at_its_end(drone_model, typical):
    [found] = drone_model.score(first_rows(typical, 15), explain=True)
    assert (found.flagged, found.suspect.index, found.suspect.evidence[0].signal) == (True, 14, "duration")


def test_an_episode_scores_the_same_alone_in_a_batch_and_after_saving(drone_model, drone_files, flights):
    together = drone_model.score(flights)
    for model in drone_model, oat.load(drone_files[0]), pickle.loads(pickle.dumps(drone_model)):
        assert model.fingerprint == drone_model.fingerprint
        assert scores(model.score(flights[21])[0]) == scores(together[21])


def test_labels_ids_column_order_and_the_clock_s_start_change_nothing(drone_model, flights):
    flight = flights[21]
    other = {name: flight[name] for name in reversed(CHANNELS)} | {"time": flight["time"] + 1024, "success": True}
    assert scores(drone_model.score(other)[0]) == pytest.approx(scores(drone_model.score(flight)[0]), rel=1e-4)


def test_real_time_reaches_the_score(drone_model, typical):
    flight = typical
    even = flight | {"time": np.linspace(0, flight["time"][-1], len(flight["time"]))}
    assert [found.flagged for found in drone_model.score([flight, even])] == [False, True]


def test_live_scores_equal_batch_scores_and_depend_on_nothing_later(drone_model, flights):
    flight, monitor = flights[20], drone_model.monitor(alpha=0.05)
    for row in rows_of(flight):
        monitor.check(row | {"action.push": 9.0})
        assert monitor.check(row) == monitor.add(row)
    whole, start, finished = drone_model.score([flight, first_rows(flight, 25), monitor.finish()])
    live = [step.live_score for step in whole.steps]
    assert [verdict.score for verdict in monitor.verdicts] == pytest.approx(live, abs=1e-9)
    assert [step.live_score for step in start.steps] == live[:25]
    assert scores(finished) == scores(whole)
    assert monitor.alarm.index >= flight["wrong"].index(True)
    assert "observation.climb" in monitor.alarm.reasons[0]


def test_a_bad_live_row_is_refused_and_not_recorded(drone_model, typical):
    monitor, rows = drone_model.monitor(), rows_of(typical)
    monitor.add(*rows[:2])
    for row, message in [
        (rows[0], "step 2, column `time`: time runs backwards"),
        (rows[2] | {"action.lift": "up"}, "step 2: column `action.lift`: 'up' is not a number"),
        (rows[2] | {"action.spin": 1}, "has the column `action.spin`"),
        ({"role": "user", "content": "Fly."}, "numeric episodes"),
    ]:
        with pytest.raises(oat.OatError, match=message):
            monitor.add(row)
    assert monitor.add(rows[2]).score == drone_model.score(typical)[0].steps[2].live_score


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.filterwarnings("ignore::oat.OatWarning")
def test_awkward_episodes_give_finite_scores_in_fitting_and_scoring(brief_training):
    plain = simulate(8, 0)
    size = len(plain[0]["time"])
    awkward = [
        first_rows(plain[0], 1),
        plain[0] | {"time": np.zeros(size)},
        plain[0] | {"time": np.arange(size) * 1e15},
        plain[0] | dict.fromkeys(CHANNELS[1:], np.full(size, np.nan)),
        plain[0] | {"action.lift": np.resize([1e300, -1e90, np.inf], size)},
        {name: plain[0][name] for name in CHANNELS},
    ]

    def widened(flights, constant):
        extra = {"observation.constant": constant, "observation.clock": 1.7e18, "observation.unused": np.nan}
        return [f | {name: np.full(len(f["action.lift"]), value) for name, value in extra.items()} for f in flights]

    for successes in plain, plain + awkward, [first_rows(flight, 1) for flight in plain[:2]]:
        model = pickle.loads(pickle.dumps(oat.fit(widened(successes, 5.0), assume_success=True)))
        for found in model.score(widened(awkward, 5.0) + widened(plain[:1], 6.0), explain=True):
            assert np.isfinite([*scores(found), found.distance]).all()
            assert not re.search(r"\b(nan|inf)\b", " ".join(found.suspect.reasons))
        assert len(successes) == 2 or "observation.constant" in " ".join(found.suspect.reasons)


def test_an_embedding_enters_as_a_few_components(brief_training):
    mixing = np.random.default_rng(0).normal(size=(len(CHANNELS), 200))

    def embedded(flight):
        return {"observation.image": np.nan_to_num(np.column_stack([flight[name] for name in CHANNELS])) @ mixing}

    model = oat.fit(list(map(embedded, simulate(12, 0))), assume_success=True)
    assert len(model.info()["observations"]) == 16
    good = embedded(simulate(1, 0, seed=5)[0])
    usual, odd = model.score([good, {"observation.image": good["observation.image"] * 5}], explain=True)
    assert odd.score > usual.score
    assert "observation.image component" in odd.suspect.reasons[0]


def test_fitting_sees_only_successes_and_repeats_itself(brief_training):
    flights = simulate(10, 2)
    with_failures, without = oat.fit(flights), oat.fit(flights[:10])
    assert scores(with_failures.score(flights[-1])[0]) == scores(without.score(flights[-1])[0])
    assert with_failures.info()["left_out"] == 2
