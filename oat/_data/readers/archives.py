"""The samples in an Inspect `.eval` log, which is a zip archive."""

from __future__ import annotations

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from oat._data.readers.bytestream import unzstd
from oat._data.readers.documents import parse
from oat._data.readers.limits import MEGABYTE, Limits
from oat._data.readers.values import mapping
from oat._errors import OatError

# Python's zipfile reads this method only from 3.14 on.
_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")
_SAMPLE = re.compile(r"samples/(.*)_epoch_(\d{1,9})\.json")
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)


def eval_samples(source: Path | bytes, limits: Limits) -> Iterator[Any]:
    """Each sample with the log's `eval` added, by epoch and then by id; or an OatError in its place."""
    try:
        with (
            io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file,
            zipfile.ZipFile(file) as log,
        ):
            # Of two members with one name, the last counts.
            members = {member.filename: member for member in log.infolist()}
            header = members.get("header.json") or members.get("_journal/start.json")
            if header is None:
                raise OatError("it is a zip archive and not an Inspect log. Unpack it, and give the folder.")
            about = mapping(_member(log, file, header, limits)).get("eval")
            samples = [match for name in members if (match := _SAMPLE.fullmatch(name))]
            if not samples:
                raise OatError("the Inspect log holds no samples. Run the eval with sample logging on.")
            for match in sorted(samples, key=lambda match: (int(match[2]), match[1].zfill(20))):
                sample = _member(log, file, members[match[0]], limits)
                yield {**sample, "eval": about} if isinstance(sample, dict) else sample
    except _DAMAGE as error:
        raise _damaged(error) from None


def _member(log: zipfile.ZipFile, file: BinaryIO, member: zipfile.ZipInfo, limits: Limits) -> Any:
    data = bytearray()
    try:
        for block in _blocks(log, file, member):
            data += block
            if len(data) > limits.file_bytes:
                return limits.exceeded("file_mb", f"the decompressed size of {member.filename}")
    except _DAMAGE as error:
        return _damaged(error)
    return parse(bytes(data), limits)


def _blocks(log: zipfile.ZipFile, file: BinaryIO, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.compress_type == _ZSTANDARD:
        file.seek(member.header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
        end = file.tell() + member.compress_size
        yield from unzstd(lambda size: file.read(min(size, end - file.tell())))
    elif member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with log.open(member) as opened:
            yield from iter(partial(opened.read, MEGABYTE), b"")
    else:
        raise ValueError(f"unknown compression method {member.compress_type}")


def _damaged(error: Exception) -> OatError:
    return OatError(f"the zip archive is damaged or cut off ({error}). Copy the file again.")
