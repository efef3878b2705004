"""`serve`."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from oat._api.model import Model
from oat._apps import serve as serving
from oat._apps.serve.settings import Settings
from oat._checks.rules.reading import RuleSource, read_rules
from oat._data.masking import Masker
from oat._model.scorer import DEFAULT_ALPHA


def serve(
    model: Model | str | os.PathLike[str],
    *,
    host: str = Settings.host,
    port: int = Settings.port,
    grpc_port: int | None = None,
    output: str | os.PathLike[str] | None = None,
    annotate: str | None = None,
    alpha: float = DEFAULT_ALPHA,
    explain: bool = False,
    task_id: str | None = None,
    store: str | os.PathLike[str] | None = None,
    settle: float = Settings.settle,
    conversation_wait: float = Settings.conversation_wait,
    unfinished_after: float = Settings.unfinished_after,
    max_request_mb: float = Settings.max_request_mb,
    max_store_mb: float = Settings.max_store_mb,
    rules: RuleSource | None = None,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> None:
    """Receive OpenTelemetry spans and score each run as it goes, until SIGTERM or Ctrl-C. Needs the extra `serve`.

    The arguments are the options of `oat serve`. A model given as a path is loaded again when its file changes.
    Messages go to the logger `oat`.
    """
    settings = Settings(
        host=host,
        port=port,
        grpc_port=grpc_port,
        output=None if output is None else Path(output),
        store=None if store is None else Path(store),
        annotate=annotate,
        alpha=alpha,
        explain=explain,
        task_id=task_id,
        rules=read_rules(rules),
        masks=Masker(masks).patterns,
        mask_secrets=mask_secrets,
        settle=settle,
        conversation_wait=conversation_wait,
        unfinished_after=unfinished_after,
        max_request_mb=max_request_mb,
        max_store_mb=max_store_mb,
    )
    logger = logging.getLogger("oat")
    serving.serve(model._scorer if isinstance(model, Model) else Path(model), settings, logger.info, logger.warning)
