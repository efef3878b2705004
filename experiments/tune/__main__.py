"""Tune the weights on all the public sets, and rewrite the shipped ones."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from experiments.cache import ROOT
from experiments.tune.fitting import terms_of_all, tuned


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.tune", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    weights = tuned(terms_of_all(parser.parse_args().data))
    lines = ",\n".join(f'  "{term}": {json.dumps(weight)}' for term, weight in weights.items())
    (ROOT / "oat" / "_ranking" / "weights.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
