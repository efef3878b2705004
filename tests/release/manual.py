"""The examples in the manual's pages, and what they show of their output.

A `sh` block holds commands, and a `console` block `$ commands` with their output. A command that is meant to fail ends
in `# exits with N`. An `output` block shows what the `python` block before it prints. A block with a name after its
language is a file of that name. In an output, a line of `...` stands for lines that are left out.
"""

import re
import textwrap
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```\n(?:\n```output\n(.*?)^```\n)?", re.M | re.S)
WIDTH = 120
_COMMAND = r"((?:.*\\\n)*.+)\n"
_GAP = "...\n"


@dataclass
class Example:
    language: str
    """`sh` for one command, `python`, or `file`."""
    text: str
    name: str = ""
    shown: slice | None = None
    """Where its output stands in the page."""

    @property
    def status(self):
        return int(found[1]) if (found := re.search(r"# exits with (\d+)", self.text)) else 0

    @property
    def needs(self):
        """What it takes beyond the demo's files and the stand-in servers."""
        for need, sign in {
            "install": r"^(pip|make) ",
            "ray": r"--ray|import ray",
            "public data": r"gpt-4o-airline|ur3\.csv",
            "experiments": r"-m experiments",
        }.items():
            if re.search(sign, self.text):
                return need
        return None


def examples(page):
    for block in BLOCK.finditer(page.read_text()):
        language, name, text, output = block.groups()
        if name:
            yield Example("file", text, name)
        elif language == "python":
            yield Example("python", text, shown=None if output is None else slice(*block.span(4)))
        elif language == "sh":
            yield from (Example("sh", command) for command in re.findall(_COMMAND, text))
        elif language == "console":
            for found in re.finditer(rf"^\$ {_COMMAND}((?:(?!\$ ).*\n)*)", text, re.M):
                start, end = (block.start(3) + place for place in found.span(2))
                yield Example("sh", found[1], shown=slice(start, end) if found[2] else None)
        else:  # tests/readers/test_formats_page.py reads that page's JSON.
            assert (page.name, language) == ("formats.md", "json"), f"nothing runs this block of {page.name}:\n{text}"


def similarity(first, second):
    """From 0 to 1, by words. Numbers are ignored, as scores differ a little between machines."""
    return SequenceMatcher(
        None, *(re.sub(r"\d+", "0", text).split() for text in (first, second)), autojunk=False
    ).ratio()


def refreshed(shown, printed):
    """The lines of `printed` that are most like each part of `shown`, with the same gaps between them."""
    lines, parts, first = list(map(_wrapped, printed.rstrip().splitlines())), shown.split(_GAP), 0
    for number, part in enumerate(parts):
        if part:
            starts = range(first, len(lines)) if number else [0]
            spans = [
                (start, end)
                for start in starts
                for end in (range(start + 1, start + part.count("\n") + 2) if number < len(parts) - 1 else [None])
            ]
            start, first = max(spans, key=lambda span: similarity(part, "".join(lines[slice(*span)])))
            parts[number] = "".join(lines[start:first]).strip("\n") + "\n"
    return _GAP.join(parts)


def _wrapped(line):
    indent = re.match(" *", line)[0] + "  "
    return textwrap.fill(line, WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False) + "\n"
