"""The model file: safetensors, with one tensor of JSON that describes the others, and one that sums them all."""

from __future__ import annotations

import hashlib
import typing
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from oat._errors import OatError
from oat._features.settings import LATEST_VERSION
from oat._model.parts import ModelParts
from oat._signals import known_terms

if typing.TYPE_CHECKING:
    from oat._model.episodes.parts import EpisodeParts

VERSION = 2
_EPISODES_VERSION = 1
_HEADER, _CHECKSUM = "oat", "sha256"
_LARGEST_NUMBER = 1e12
_TYPE_CODES = {
    "int64": "I64", "float64": "F64", "float32": "F32", "int32": "I32", "int16": "I16", "int8": "I8", "uint8": "U8",
    "bool": "BOOL",
}  # fmt: skip
"""In the order of a safetensors file: the widest first, so that every array is aligned."""


class _Header(msgspec.Struct, omit_defaults=True):
    version: int
    parts: msgspec.Raw = msgspec.Raw(b"null")
    episodes: int = 0
    """For a model of numeric episodes, the version of their method."""


class _FeatureVersion(msgspec.Struct, frozen=True):
    version: int = 1


class _Terms(msgspec.Struct):
    weights: dict[str, msgspec.Raw] = {}


class _Needs(msgspec.Struct):
    """What a model asks of the code. It is read first, since the rest may be laid out in a way that is unknown here."""

    method: _Terms
    features: _FeatureVersion = _FeatureVersion()


def version_of(parts: ModelParts | EpisodeParts) -> int:
    """A model that was read from format 1 is written in it again, so that its fingerprint stays."""
    return 1 if isinstance(parts, ModelParts) and parts.stated_features is msgspec.UNSET else VERSION


def _tensors_of(parts: ModelParts | EpisodeParts) -> dict[str, np.ndarray]:
    tensors: dict[str, np.ndarray] = {}

    def set_aside(array: np.ndarray) -> str:
        tensors[name := f"{len(tensors):03}"] = np.ascontiguousarray(array)
        return name

    described = msgspec.Raw(msgspec.json.encode(parts, enc_hook=set_aside))
    header = _Header(version_of(parts), described, 0 if isinstance(parts, ModelParts) else _EPISODES_VERSION)
    return tensors | {_HEADER: np.frombuffer(msgspec.json.encode(header), np.uint8)}


def _checksum(tensors: dict[str, np.ndarray]) -> bytes:
    total = hashlib.sha256()
    for name in sorted(tensors):
        total.update(f"{name} {tensors[name].dtype} {tensors[name].shape}".encode())
        total.update(_bytes_of(tensors[name]))
    return total.digest()


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def fingerprint_of(parts: ModelParts | EpisodeParts) -> str:
    return _checksum(_tensors_of(parts)).hex()[:16]


def pack(parts: ModelParts | EpisodeParts) -> bytes:
    return b"".join(file_pieces(parts))


def file_pieces(parts: ModelParts | EpisodeParts) -> list[bytes | memoryview]:
    """The bytes of `safetensors.numpy.save`, as views of the arrays. That function holds two more copies of them."""
    tensors = _tensors_of(parts)
    tensors[_CHECKSUM] = np.frombuffer(_checksum(tensors), np.uint8)
    names = sorted(tensors, key=lambda name: (list(_TYPE_CODES).index(tensors[name].dtype.name), name))
    layout, offset = {}, 0
    for name in names:
        array = tensors[name]
        span = offset, offset + array.nbytes
        layout[name] = {"dtype": _TYPE_CODES[array.dtype.name], "shape": array.shape, "data_offsets": span}
        offset += array.nbytes
    opening = msgspec.json.encode(layout)
    opening += b" " * (-len(opening) % 8)
    return [len(opening).to_bytes(8, "little"), opening, *(_bytes_of(tensors[name]) for name in names)]


def _refuse_unknown_features(needs: _Needs, name: str) -> None:
    if not 1 <= (version := needs.features.version) <= LATEST_VERSION:
        raise OatError(
            f"{name} was fitted with feature version {version}, and this oat knows 1 to {LATEST_VERSION}. Upgrade oat."
        )
    if unknown := sorted(needs.method.weights.keys() - known_terms(version)):
        raise OatError(f"{name} uses terms that this oat does not know: {', '.join(unknown)}. Upgrade oat.")


def _episode_parts(header: _Header, name: str) -> type[EpisodeParts]:
    if header.episodes != _EPISODES_VERSION:
        raise OatError(
            f"{name} uses version {header.episodes} of the method for episodes, which is newer. Upgrade oat."
        )
    from oat._model.episodes.parts import EpisodeParts

    return EpisodeParts


def _moderate(number: str) -> None:
    if not abs(float(number)) < _LARGEST_NUMBER:
        raise ValueError(f"the number {number[:30]} is too large")


def unpack(data: bytes, name: str) -> tuple[ModelParts | EpisodeParts, str]:
    """The parts and their fingerprint. Nothing in the file is run, and every array is checked."""
    try:
        tensors = safetensors.numpy.load(data)
        header = msgspec.json.decode(tensors[_HEADER].tobytes(), type=_Header)
    except (SafetensorError, KeyError, ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
        raise OatError(
            f"{name} is not an oat model, or is cut short. Copy it again, or make one with `oat fit`."
        ) from error
    if header.version > VERSION:
        raise OatError(f"{name} has format version {header.version}, and this oat reads up to {VERSION}. Upgrade oat.")
    stated = tensors.pop(_CHECKSUM, np.zeros(0)).tobytes()
    if stated != _checksum(tensors):
        raise OatError(f"{name} was altered or damaged: its checksum is wrong. Copy it again, or fit it again.")

    def fetch(kind: Any, tensor: str) -> np.ndarray:
        array = tensors[tensor]
        if array.dtype != typing.get_args(typing.get_args(kind)[1])[0] or not array.ndim:
            raise ValueError(f"tensor {tensor} has the wrong type")
        if array.dtype.kind == "f" and not (np.abs(array) < _LARGEST_NUMBER).all():
            raise ValueError(f"tensor {tensor} is not finite")
        return array

    try:
        msgspec.json.Decoder(float_hook=_moderate).decode(header.parts)
        if header.episodes:
            return msgspec.json.decode(header.parts, type=_episode_parts(header, name), dec_hook=fetch), stated.hex()[
                :16
            ]
        _refuse_unknown_features(msgspec.json.decode(header.parts, type=_Needs), name)
        return msgspec.json.decode(header.parts, type=ModelParts, dec_hook=fetch), stated.hex()[:16]
    except (KeyError, IndexError, RecursionError, UnicodeError, msgspec.DecodeError) as error:
        raise OatError(f"{name} is not a valid oat model ({error}). Fit it again.") from error
