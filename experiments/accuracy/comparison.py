"""oat beside the best simple rule: at ranking runs, at naming the wrong step, and at picking a rollout."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from experiments.accuracy import methods
from experiments.accuracy.contest import Contest, best_rule, flagged
from experiments.accuracy.page import Page
from experiments.accuracy.settings import Setting
from experiments.protocols import PROTOCOLS
from experiments.tune import vote

_AGENTS = {
    "airline": "Airline support",
    "tau2-airline": "Airline support",
    "retail": "Shop support",
    "tau2-telecom": "Technical support",
    "workbench": "Office tools",
    "bfcl": "Function calls",
    "mcpmark": "MCP servers",
    "sql": "Database queries",
    "car": "Voice assistant",
    "hotpot": "Search",
    "swe": "Fixing code",
    "terminal": "Shell",
    "capy": "Shell",
}
_SITUATIONS = {
    "new": "New tasks",
    "few": "With only 25 successes",
    "taught": "With failures too",
    "known-no-ids": "Known tasks, no task ids",
    "ungraded": "No outcomes",
}
_HEADER = ("Set", "New tasks", "Best rule", "Gain", "Known tasks", "Best rule", "Gain")
_BOTH = ("new", "known")


def write_runs(page: Page) -> None:
    rows = [_row(page, name, [name], "run_auroc") for name in _AGENTS]
    rows += [
        _row(page, "**Mean**", list(_AGENTS), "run_auroc"),
        _row(page, "Within tasks", list(_AGENTS), "task_auroc"),
    ]
    page.table("runs", _HEADER, [row for row in rows if any(row[1:])])


def write_steps(page: Page) -> None:
    rows = [_row(page, name, [name], "root@1") for name in (*_AGENTS, "whowhen")]
    rows.append(_row(page, "**Mean**", [*_AGENTS, "whowhen"], "root@1"))
    page.table("steps", _HEADER, [row for row in rows if any(row[1:])])


def write_readme(page: Page) -> None:
    def cells(settings: list[Setting]) -> Sequence[str | None]:
        contest = Contest.over(settings, "run_auroc", page.method)
        return [flagged(settings, page.method), contest.standing] if contest else [None] * 2

    rows = [
        [f"{agent} ({name})", *(cell for protocol in _BOTH for cell in cells(page.named(f"{name}:{protocol}")))]
        for name, agent in _AGENTS.items()
    ]
    header = "Agent (data set)", "New tasks", "Against the rule", "Known tasks", "Against the rule"
    page.table("caught", header, [row for row in rows if any(row[1:])], "README.md")


def write_situations(page: Page) -> None:
    rows = []
    for protocol, title in _SITUATIONS.items():
        # New tasks are here to be compared with the next two rows, so they have the same sets.
        settings = [setting for setting in page.under(protocol) if setting.set in PROTOCOLS["few"]]
        if contest := Contest.over(settings, "run_auroc", methods.shipped):
            each = (Contest.over([setting], "run_auroc", methods.shipped) for setting in settings)
            ahead = sum(own is not None and own.standing == "ahead" for own in each)
            rows.append([title, *contest.cells, f"{ahead} of {len(settings)}", flagged(settings, methods.shipped)])
    page.table("situations", ["Situation", "AUROC", "Best rule", "Gain", "Sets ahead", "Flagged"], rows)


def write_rollouts(page: Page) -> None:
    cases = {setting: vote.collect(setting.set, page.data) for setting in page.under("ungraded")}
    figures = {
        setting.set: [
            *vote.best_of_n(own, [other for other in cases.values() if other is not own]),
            best_rule(setting, "best_of_n")[1],
        ]
        for setting, own in cases.items()
    }
    figures["**Mean**"] = list(map(fmean, zip(*figures.values(), strict=True)))
    page.table(
        "rollouts", ["Set", "No model", "With one", "Best rule"], ([name, *own] for name, own in figures.items())
    )


def _row(page: Page, title: str, sets: list[str], measure: str) -> list[str | None]:
    """Another agent's tasks count as new."""
    row: list[str | None] = [title]
    for protocols in ("new", "foreign"), ("known",):
        settings = page.named(*(f"{name}:{protocol}" for name in sets for protocol in protocols))
        contest = Contest.over(settings, measure, page.method)
        row += contest.cells if contest else [None] * 3
    return row
