"""The part of a model that lasts: its runs and its recipe. All the rest is fitted from this, and can be again.

Nothing here depends on the method. A new field needs a default, and no field may change its meaning.
"""

from __future__ import annotations

from functools import cached_property

import msgspec
from msgspec.structs import replace

from oat._arrays import Ints, Reals, Vectors, require
from oat._checks.rules.rule import Rule
from oat._data.held import HeldRuns
from oat._data.masking import Masker
from oat._data.runs import Run
from oat_embed import StaticEncoder

STATIC = "a static table"
"""How the name of an encoder begins that the model itself holds."""


class _Lasting(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """An unknown field is refused, since fitting again without it would lose what a later release was told."""


class Recipe(_Lasting, frozen=True, kw_only=True):
    method: str = "default"
    """Or `paper`, or `episodes`."""
    encoder: str | None = None
    """None for an encoder of the user's own."""
    revision: str | None = None
    """The commit, for an encoder from the hub."""
    seed: int = 0
    with_failures: bool = False
    ungraded: bool = False
    """The successes are only typical runs that stood in for them."""
    stakes: dict[str, float] = {}
    cues: dict[str, list[str]] = {}
    """The user's additions to the shipped table."""
    masks: list[str] = []
    hid_secrets: bool = False
    """The built-in rules for secrets were on, and some held run was changed by masking."""
    rules: list[Rule] = []
    """They apply to scored runs, and change nothing that is fitted."""

    def __post_init__(self) -> None:
        require(self.method in ("default", "paper", "episodes") and 0 <= self.seed < 1 << 63, "the recipe's choices")


class KeyWeights(_Lasting, frozen=True):
    """A linear model of failure on hashed keys. It has a column for each fold left out, and one for their mean."""

    keys: Ints
    failed: Reals
    graded: Reals
    """For each key, how many graded runs had it."""
    weights: Vectors
    biases: Reals
    trust: tuple[float, float]
    """What its score was multiplied by, for runs without precedent and with."""


class OldClassifier(_Lasting, frozen=True):
    """What `--with-failures` taught a model of format 2, which did not hold its failures."""

    facts: KeyWeights
    words: KeyWeights
    task_folds: dict[int, int]
    run_folds: dict[int, int]
    """By the key of a held success."""
    failures: int
    successes: int
    spread: float
    """The standard deviation of the successes' raw scores, the classifier included, which is the unit of the trust."""


class OldAdaptation(_Lasting, frozen=True):
    """What `--adapt` did to a model of format 1 or 2, which did not hold the other agent's runs."""

    centre: Vectors
    whitening: Vectors
    """(size, size): in the encoder's space, it gives the other agent's vectors a variance of 1 on every axis."""
    lost: float
    kinds: Ints
    offsets: tuple[float, float, float]
    """For runs, steps and live steps, in standard deviations of the successes' raw scores."""

    def __post_init__(self) -> None:
        require(self.whitening.shape == self.centre.shape * 2, "the adaptation's sizes")


class Carried(_Lasting, frozen=True):
    """What a model of format 1 or 2 had learnt that its excerpts do not show."""

    classifier: OldClassifier | None = msgspec.field(default=None, name="lessons")
    adaptation: OldAdaptation | None = None
    argument_defaults: dict[int, int] = {}
    """From the tools' definitions."""


class Source(_Lasting, frozen=True, kw_only=True):
    recipe: Recipe = Recipe()
    table: StaticEncoder | None = None
    successes: HeldRuns = msgspec.field(default_factory=HeldRuns.of)
    failures: HeldRuns = msgspec.field(default_factory=HeldRuns.of)
    unknown: HeldRuns = msgspec.field(default_factory=HeldRuns.of)
    """Runs with no outcome."""
    adapted_to: HeldRuns = msgspec.field(default_factory=HeldRuns.of)
    """A sample of another agent's runs."""
    left_out: int = 0
    """How many runs were given and are not held, copies aside."""
    carried: Carried | None = None

    def __post_init__(self) -> None:
        is_static = (self.recipe.encoder or "").startswith(STATIC)
        require((self.table is not None) == is_static, "the encoder and its name")

    @cached_property
    def masker(self) -> Masker | None:
        """For scored runs, so that a masked value is no difference from a success. None where nothing was hidden."""
        recipe = self.recipe
        return Masker(recipe.masks, defaults=recipe.hid_secrets) if recipe.masks or recipe.hid_secrets else None

    def masked(self, run: Run) -> Run:
        return masked(run, self.masker) if self.masker else run


def masked(run: Run, masker: Masker) -> Run:
    """A task id that is hidden is dropped, or all such tasks would become one."""
    hidden = masker.run(replace(run, metadata={}))
    return hidden if hidden.task_id == run.task_id else replace(hidden, task_id=None, task_alias=None)
