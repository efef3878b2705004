"""Harbor's trial folders, which keep the reward apart from the trajectory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from oat._data.readers.bytestream import peek
from oat._data.readers.format import Format, Origin
from oat._data.readers.outcomes import number
from oat._data.readers.values import Json, dig, encodable, identifier, mapping, objects, string
from oat._data.runs import Run

# Harbor counts the reward after these, as they are the agent's own doing. Its newer results say so themselves.
_AGENT_ERRORS = {
    *("AgentTimeoutError", "NonZeroAgentExitCodeError", "AgentSafetyRefusalError", "ContentPolicyViolationError"),
    *("ContextWindowExceededError", "ContextLengthExceededError", "OutputTokenExceededError"),
    "OutputLengthExceededError",
}


def trial_files(paths: Sequence[Path]) -> dict[Path, Path]:
    """A trial also holds the agent's own logs of the same run, its settings and its rewards."""
    mains = {path.parent.parent: path for path in paths if _is_main(path) and _is_trial(path.parent.parent)}
    mains |= {folder.parent.parent: path for folder, path in mains.items() if folder.parent.name == "steps"}
    parts = {}
    for path in paths if mains else ():
        main = next((mains[folder] for folder in path.parents if folder in mains), None)
        if main and not _is_main(path):
            parts[path] = main
    return parts


def add_trial(run: Run, origin: Origin) -> None:
    """Give a run the name, the task and the grade of the trial folder that it lies in, if any."""
    path = origin.path and origin.path.absolute()
    if path is None or path.parent.name != "agent" or not _is_trial(path.parent.parent):
        return
    folder = path.parent.parent
    stage = folder.name if folder.parent.name == "steps" else None
    trial = folder.parent.parent if stage else folder
    result = graded = mapping(origin.load(trial / "result.json"))
    if stage:
        graded = next((s for s in objects(result.get("step_results")) if s.get("step_name") == stage), {})
    task = identifier(result.get("task_name"))
    run.id = "/".join(filter(None, (identifier(result.get("trial_name")) or encodable(trial.name), stage)))
    run.task_id = f"{task}/{stage}" if task and stage else task or run.task_id
    rewards = (
        mapping(dig(graded, "verifier_result", "rewards")) if "verifier_result" in graded else _files(folder, origin)
    )
    crash = dig(graded, "exception_info", "exception_type")
    run.metadata |= {key: value for key, value in (("scores", rewards), ("exception", crash)) if value}
    if rewards and _is_reward_valid(mapping(graded.get("exception_info"))):
        if "reward" in rewards or len(rewards) == 1:
            run.success = origin.grade(rewards.get("reward", next(iter(rewards.values()))), "reward", is_reward=True)
        else:
            origin.note_ungraded("there are several rewards and none is called `reward`: name one with --outcome")


def is_crash(record: Json) -> bool:
    return "trial_name" in record and "task_name" in record and bool(record.get("exception_info"))


def crashes(result: Json, origin: Origin) -> Iterator[Json]:
    """Of a trial that crashed before its agent began, there is only the result."""
    if origin.path is None or not any((origin.path.parent / "agent").rglob("*.json*")):
        yield result


def read_crash(result: Json, origin: Origin) -> Run:
    return Run(id=string(result["trial_name"]), task_id=identifier(result["task_name"]))


def _is_reward_valid(exception: Json) -> bool:
    for policy in ("policy_override", "policy"):
        if isinstance(is_valid := dig(exception, policy, "has_valid_reward"), bool):
            return is_valid
    return not exception or string(exception.get("exception_type")) in _AGENT_ERRORS


def _is_main(path: Path) -> bool:
    return path.name == "trajectory.json" and path.parent.name == "agent"


def _is_trial(folder: Path) -> bool:
    return (folder / "verifier").is_dir() or (folder / "result.json").is_file() or folder.parent.name == "steps"


def _files(folder: Path, origin: Origin) -> Json:
    if rewards := mapping(origin.load(folder / "verifier" / "reward.json")):
        return rewards
    reward = number(peek(folder / "verifier" / "reward.txt").decode("ascii", "ignore"))
    return {} if reward is None else {"reward": reward}


CRASH = Format("atif", is_crash, read_crash, crashes)
