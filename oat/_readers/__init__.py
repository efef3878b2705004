"""From files and data in memory to runs.

    sources -> chunking -> documents -> detection -> formats/* -> grading -> checks

Containers know nothing of formats, and formats leave the dialects of messages to `messages` and `content`.
"""

from oat._readers.chunking import Chunk, chunks
from oat._readers.decoding import decode
from oat._readers.labels import LabelSource
from oat._readers.limits import Limits
from oat._readers.messages import StepBuilder
from oat._readers.options import ReadOptions
from oat._readers.reading import nothing_read, read, stream, stream_runs
from oat._readers.registry import register_reader
from oat._readers.sources import Source, input_files
from oat._readers.tally import Tally

__all__ = [
    "Chunk",
    "LabelSource",
    "Limits",
    "ReadOptions",
    "Source",
    "StepBuilder",
    "Tally",
    "chunks",
    "decode",
    "input_files",
    "nothing_read",
    "read",
    "register_reader",
    "stream",
    "stream_runs",
]
