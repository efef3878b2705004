"""docs/formats.md keeps up with the readers."""

import json
import re
from pathlib import Path

from oat._data.readers.formats import built_in
from tests.readers.traces import only

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")


def test_every_format_is_listed():
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", PAGE, re.MULTILINE))
    assert [known.name for known in built_in() if f"`{known.name}`" not in first_cells] == []


def test_examples_are_runs():
    examples = re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    assert [only(json.loads(example)).task for example in examples] == ["Open today?"] * 2
