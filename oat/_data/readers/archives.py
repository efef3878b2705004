"""The samples in an Inspect `.eval` log, which is a zip archive."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from oat._data.readers.bytestream import DAMAGE, zstd
from oat._data.readers.documents import parse
from oat._data.readers.limits import Limits
from oat._data.readers.values import mapping
from oat._errors import OatError

_ZSTANDARD = 93
_SAMPLE = re.compile(r"samples/(.*)_epoch_(\d{1,9})\.json")
_DAMAGE = (*DAMAGE, zipfile.BadZipFile, ValueError, RuntimeError, OverflowError)


def eval_samples(source: Path | BinaryIO, limits: Limits) -> Iterator[Any]:
    """Each sample with the log's `eval` added, by epoch and then by id; or an OatError in its place."""
    try:
        with zipfile.ZipFile(source) as log:
            # Of two members with one name, the last counts.
            members = {member.filename: member for member in log.infolist()}
            header = members.get("header.json") or members.get("_journal/start.json")
            if header is None:
                raise OatError("it is a zip archive and not an Inspect log. Unpack it, and give the folder.")
            about = mapping(_member(log, header, limits)).get("eval")
            samples = [match for name in members if (match := _SAMPLE.fullmatch(name))]
            if not samples:
                raise OatError("the Inspect log holds no samples. Run the eval with sample logging on.")
            for match in sorted(samples, key=lambda match: (int(match[2]), match[1].zfill(20))):
                sample = _member(log, members[match[0]], limits)
                yield {**sample, "eval": about} if isinstance(sample, dict) else sample
    except _DAMAGE as error:
        raise _damaged(error) from None


def _member(log: zipfile.ZipFile, member: zipfile.ZipInfo, limits: Limits) -> Any:
    # zipfile knows Zstandard only from Python 3.14 on, and stops at the first of the frames that Inspect writes.
    if is_zstd := member.compress_type == _ZSTANDARD:
        member.compress_type, member.file_size = zipfile.ZIP_STORED, member.compress_size
        del member.CRC
    try:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"unknown compression method {member.compress_type}")
        with log.open(member) as file:
            data = (zstd.open(file) if is_zstd else file).read(limits.file_bytes + 1)
    except _DAMAGE as error:
        return _damaged(error)
    if len(data) > limits.file_bytes:
        return limits.exceeded("file_mb", f"the decompressed size of {member.filename}")
    return parse(data, limits)


def _damaged(error: Exception) -> OatError:
    return OatError(f"the zip archive is damaged or cut off ({error}). Copy the file again.")
