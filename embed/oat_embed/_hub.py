"""Getting models from a folder, the local cache or the hub."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from oat_embed._encoder import EncoderError

Loaded = TypeVar("Loaded")
_PATIENCE_SECONDS = 8


def cache_folder() -> Path:
    if chosen := os.environ.get("OAT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "oat")  # noqa: PTH111


def _hub_answers(name: str) -> bool:
    """One short request. The loaders themselves retry each file for minutes."""
    from huggingface_hub import constants, get_session, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        return False
    try:
        get_session().head(hf_hub_url(name, "config.json"), timeout=_PATIENCE_SECONDS)
    except Exception:  # Each release of the hub's client has its own HTTP library and errors.
        return False
    return True


def fetch(name: str, load: Callable[[bool], Loaded], remedy: str) -> Loaded:
    """Call `load(local_files_only)`, going to the hub only when the model is not here."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        return load(True)
    except Exception as error:  # A missing or broken model raises one of a dozen types.
        if Path(name).exists():
            raise EncoderError(f"cannot load the encoder in {name}: {_first_line(error)}. {remedy}") from error
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
        raise EncoderError(f"the encoder {name} is neither a folder nor a model's name. {remedy}")
    if not _hub_answers(name):
        raise EncoderError(f"{name} is not on this machine, and the model hub cannot be reached. {remedy}")
    try:
        return load(False)
    except Exception as error:
        raise EncoderError(f"cannot download the encoder {name}: {_first_line(error)}. {remedy}") from error


def load_sentence_transformer(name: str, remedy: str) -> Any:
    """On a GPU where there is one. Code that comes with a model is never run."""
    from sentence_transformers import SentenceTransformer

    return fetch(name, lambda local: SentenceTransformer(name, local_files_only=local, trust_remote_code=False), remedy)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
