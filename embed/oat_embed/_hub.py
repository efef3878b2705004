"""Getting models from a folder, the local cache or the hub."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from oat_embed._encoder import EncoderError

Loaded = TypeVar("Loaded")
_PATIENCE_SECONDS = 8


def cache_folder() -> Path:
    if chosen := os.environ.get("OAT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "oat")  # noqa: PTH111


def folder_of(name: str, revision: str | None = None) -> Path | None:
    """Where a model's files are, if they are on this machine."""
    if os.path.isdir(name):  # noqa: PTH112  (Path.is_dir raises for a name that is too long)
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    # The same places that sentence-transformers looks in.
    for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        for file in ("modules.json", "config.json"):
            with suppress(ValueError, OSError):
                found = try_to_load_from_cache(repository, file, os.environ.get("SENTENCE_TRANSFORMERS_HOME"), revision)
                if isinstance(found, str):
                    return Path(found).parent
    return None


def download(name: str, files: list[str]) -> Path:
    """Fetch the files that match these patterns, to where `folder_of` finds them."""
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=files, cache_dir=os.environ.get("SENTENCE_TRANSFORMERS_HOME")))


def revision_of(name: str) -> str | None:
    """The commit that was downloaded of a model on the hub. A folder has none."""
    folder = folder_of(name)
    return folder.name if folder and folder != Path(name) else None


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


def fetch(name: str, load: Callable[[str, bool], Loaded], remedy: str, revision: str | None = None) -> Loaded:
    """Call `load(folder_or_name, local_files_only)`, going to the hub only when the model is not here.

    A downloaded model is loaded by its folder. Given its name, the hub's client calls out even for local files.
    """
    is_path = os.path.exists(name)  # noqa: PTH110  (Path.exists raises for a name that is too long)
    if where := name if is_path else folder_of(name, revision):
        try:
            return load(str(where), True)
        except Exception as error:  # A broken or half downloaded model raises one of a dozen types.
            if is_path:
                raise EncoderError(f"cannot load the encoder in {name}: {_first_line(error)}. {remedy}") from error
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
        raise EncoderError(f"the encoder {name} is neither a folder nor a model's name. {remedy}")
    if not _hub_answers(name):
        raise EncoderError(f"{name} is not on this machine, and the model hub cannot be reached. {remedy}")
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    disable_progress_bars()
    try:
        return load(name, False)
    except Exception as error:
        raise EncoderError(f"cannot download the encoder {name}: {_first_line(error)}. {remedy}") from error


def silence_transformers() -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()


def load_sentence_transformer(name: str, remedy: str, revision: str | None = None) -> Any:
    """On a GPU where there is one. Code that comes with a model is never run."""
    from sentence_transformers import SentenceTransformer

    def load(where: str, local: bool) -> Any:
        return SentenceTransformer(where, revision=revision, local_files_only=local, trust_remote_code=False)

    silence_transformers()
    return fetch(name, load, remedy, revision)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
