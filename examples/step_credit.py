"""Best-of-N selection, and a credit for each step, from groups of rollouts.

    oat demo
    python examples/step_credit.py oat-demo/runs.jsonl [oat-demo/model.oat]

A trainer would weight the log-probabilities of each step's tokens by that step's credit, where it would otherwise
weight the whole rollout by one advantage.
"""

import sys
from collections import defaultdict

from msgspec.structs import replace

import oat


def main(runs_path: str, model_path: str | None = None) -> None:
    model = oat.load(model_path) if model_path else None
    by_task = defaultdict(list)
    for run in oat.read(runs_path):
        by_task[run.task_id].append(run)
    groups = [group for group in by_task.values() if {run.success for run in group} == {True, False}]

    # Best-of-N, as it would be in production: nobody knows the outcomes.
    chosen = [group[oat.rank([replace(run, success=None) for run in group], model).order[0]] for group in groups]
    print(f"The run ranked best was a success in {sum(run.success is True for run in chosen)} of {len(groups)} groups.")

    located = []
    for number, group in enumerate(groups):
        ranking = oat.rank(group, model, rewards=[1.0 if run.success else 0.0 for run in group])
        for run, advantage, credits in zip(group, ranking.advantages, ranking.credits, strict=True):
            if number == 0:
                print(f"  {run.id}  advantage {advantage:+.2f} =", *(f"{credit:+.2f}" for credit in credits))
            if advantage < 0 and run.error_steps:
                located.append(credits.index(min(credits)) in run.error_steps)
    print(f"The step with the most blame was a faulty one in {sum(located)} of {len(located)} labelled failures.")


if __name__ == "__main__":
    main(*sys.argv[1:])
