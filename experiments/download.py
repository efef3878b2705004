"""Fetch the public sets from their publishers' repositories, at fixed commits."""

from __future__ import annotations

import argparse
import gzip
import http.client
import json
import re
import shutil
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from oat._errors import OatError

ARCHIVES = "https://codeload.github.com"
_TRIALS = Path(__file__).parent / "accuracy" / "terminal_trials.txt"
_JUDGES = r"DeepSeek-V3\.2|GPT-5\.2|GPT-5\.2-Thinking|Gemini-3-Flash-Preview-Thinking|Qwen3-8B"


class Source(NamedTuple):
    repository: str
    commit: str
    files: dict[str, str]
    """From a pattern for a path in the repository to the path here. No pattern lets a name leave its folder."""
    expected: int


def _trials() -> list[str]:
    return [word for line in _TRIALS.read_text().splitlines() if not line.startswith("#") for word in line.split()]


SOURCES = {
    "retail": Source(
        "microsoft/AgentRx",
        "f228165bfec60a801fd5fedd9d8ffe0f9de0c69d",
        {r"data/(?:tau_retail|ground_truth)/(tau_(?:dataset_full|dataset_failed|ground_truth)\.json)": r"\1"},
        3,
    ),
    "airline": Source(
        "sierra-research/tau-bench",
        "59a200c6d575d595120f1cb70fea53cef0632f6b",
        {r"historical_trajectories/(gpt-4o-airline\.json)": r"\1"},
        1,
    ),
    "hotpot": Source(
        "RUCBM/AgentProcessBench",
        "0a42606b178a8c69d40c5765dc05c342f921e578",
        {
            r"data/AgentProcessBench/(hotpotqa\.jsonl)": r"\1",
            rf"eval/results/({_JUDGES})(?: \(medium\))? ?/hotpotqa__[^/]*\.jsonl": r"judges/\1.jsonl",
        },
        6,
    ),
    "whowhen": Source(
        "mingyin1/Agents_Failure_Attribution",
        "3d9d568840f004b389638f97adf3e0ab8b5a9514",
        {r"Who&When/((?:Algorithm-Generated|Hand-Crafted)/\d+\.json)": r"\1"},
        184,
    ),
    "terminal": Source(
        "llm-as-a-verifier/llm-as-a-verifier",
        "115de305f23ed89bc42e86e010853c40059f3f7d",
        {rf"data/terminal_bench_2\.1_trajs/.*/([\w.-]+__(?:{'|'.join(_trials())}))_trajectory\.json": r"\1"},
        len(_trials()),
    ),
}


def download(folder: Path, names: Iterable[str] = SOURCES, archives: str = ARCHIVES) -> None:
    """Get each set that the folder lacks. A set appears only once it is whole."""
    for name in names:
        if (folder / name).exists():
            continue
        source = SOURCES[name]
        url = f"{archives}/{source.repository}/tar.gz/{source.commit}"
        print(f"Downloading {name} from {url}", file=sys.stderr)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
                draft = Path(scratch, name)
                paths = _extract(url, source, draft)
                if len(paths) != source.expected:
                    raise OatError(f"{url} has {len(paths)} of {name}'s {source.expected} files. Get them by hand.")
                if name == "terminal":
                    _join(sorted(paths), draft / "runs.jsonl.gz")
                draft.rename(folder / name)
        except (OSError, EOFError, tarfile.TarError, http.client.HTTPException) as error:
            raise OatError(f"cannot get {name} from {url} into {folder}: {error}. Try again, or use --data.") from error


def _extract(url: str, source: Source, draft: Path) -> set[Path]:
    paths = set()
    with urllib.request.urlopen(url, timeout=60) as response, tarfile.open(fileobj=response, mode="r|gz") as archive:
        for member in archive:
            for pattern, target in source.files.items():
                match = re.fullmatch(pattern, member.name.partition("/")[2])
                if match and member.isfile() and (content := archive.extractfile(member)):
                    paths.add(path := draft / match.expand(target))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as stream:
                        shutil.copyfileobj(content, stream)
    return paths


def _join(paths: list[Path], target: Path) -> None:
    with gzip.open(target, "wt") as lines:
        for path in paths:
            print(json.dumps(json.loads(path.read_bytes())), file=lines)
            path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.download", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--archives", default=ARCHIVES, metavar="URL", help="a mirror of GitHub's source archives")
    arguments = parser.parse_args()
    try:
        download(arguments.folder, archives=arguments.archives)
    except OatError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
