"""Take a model file apart, and put it together again."""

import json

import numpy as np
import safetensors.numpy

from oat._model.format import _checksum


def opened(data):
    tensors = {name: array.copy() for name, array in safetensors.numpy.load(data).items()}
    del tensors["sha256"]
    return json.loads(tensors.pop("oat").tobytes()), tensors


def sealed(header, tensors):
    """With a checksum that is right, so that only the checks of the content stand in the way."""
    tensors = tensors | {"oat": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    return safetensors.numpy.save(tensors | {"sha256": np.frombuffer(_checksum(tensors), np.uint8)})
