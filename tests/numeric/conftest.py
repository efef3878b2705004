"""One model of the simulated drone, and a way to fit others in a moment."""

import pytest

import oat
from oat._apps.demo.drone import as_csv, simulate


@pytest.fixture(scope="session")
def flights():
    """Twenty good flights and eight faulty ones that the model never saw."""
    return simulate(20, 8, seed=1)


@pytest.fixture(scope="session")
def drone_model(made_once):
    return oat.load(made_once("drone.oat", lambda path: oat.fit(simulate(40, 0)).save(path)))


@pytest.fixture(scope="session")
def drone_files(tmp_path_factory, drone_model, flights):
    """The model's file, and the flights as CSV."""
    folder = tmp_path_factory.mktemp("drone")
    drone_model.save(folder / "drone.oat")
    (folder / "flights.csv").write_text(as_csv(flights))
    return folder / "drone.oat", folder / "flights.csv"


@pytest.fixture
def brief_training(monkeypatch):
    monkeypatch.setattr("oat._numeric.training._MOST_UPDATES", 5)
