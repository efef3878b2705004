"""A gate in front of a judge function.

    oat demo
    python examples/gated_judge.py oat-demo/model.oat oat-demo/runs.jsonl

The judge here is a stand-in that looks the outcome up, so this needs no key.
"""

import asyncio
import sys

from recordings import read_runs

import oat


async def main(model_path: str, runs_path: str) -> None:
    runs = read_runs(runs_path)
    outcomes = {run["id"]: run["success"] for run in runs}
    gate = oat.load(model_path).gate(alpha=0.1, sample=0.05)

    async def has_failed(packet: str, run_id: str) -> bool:
        """Send the packet to your LLM here."""
        return not outcomes[run_id]

    judge = gate.wrap(has_failed, packet=True)
    verdicts = await asyncio.gather(*(judge(run, run["id"]) for run in runs))
    calls, failures = sum(verdict is not None for verdict in verdicts), list(outcomes.values()).count(False)
    print(f"{calls} judge calls for {len(runs)} runs found {verdicts.count(True)} of {failures} failures.")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
