"""From files and data in memory to runs.

    sources -> chunking -> documents -> detection -> formats/* -> grading -> checks

Containers know nothing of formats, and formats leave the dialects of messages to `builder`, `messages`,
`content` and `parts`, and those of responses to `replies` and `streams`.
"""

from oat._data.readers.builder import StepBuilder
from oat._data.readers.bytestream import read_text
from oat._data.readers.chunking import Chunk, chunks
from oat._data.readers.decoding import decode
from oat._data.readers.formats.converted import converted_line
from oat._data.readers.labels import LabelSource
from oat._data.readers.limits import Limits
from oat._data.readers.options import ReadOptions
from oat._data.readers.reading import nothing_read, read, stream, stream_runs
from oat._data.readers.registry import register_reader
from oat._data.readers.sources import Source, input_files
from oat._data.readers.tally import Tally

__all__ = [
    "Chunk",
    "LabelSource",
    "Limits",
    "ReadOptions",
    "Source",
    "StepBuilder",
    "Tally",
    "chunks",
    "converted_line",
    "decode",
    "input_files",
    "nothing_read",
    "read",
    "read_text",
    "register_reader",
    "stream",
    "stream_runs",
]
