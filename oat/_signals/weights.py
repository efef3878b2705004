"""How the terms add up. `python -m experiments.tune` fits these on public labels; a model keeps its own copy."""

from __future__ import annotations

from importlib.resources import files
from typing import NamedTuple

import msgspec


class Weight(NamedTuple):
    step: float
    """For where a run went wrong."""
    run: float
    """For whether it did."""


WEIGHTS = msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=dict[str, Weight])
