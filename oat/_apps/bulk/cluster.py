"""Joining a Ray cluster, or starting one that stays within this machine."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oat._errors import OatError
from oat._io.extras import needing_extra

LOCAL = "local"


def import_ray() -> Any:
    with needing_extra("ray"):
        import ray
    return ray


@contextmanager
def connected(address: str, cores: int | None = None) -> Iterator[None]:
    """Enter before anything imports ray, which reads its settings on import."""
    from unittest.mock import patch  # It would slow the start of every `oat score`.

    if "://" in address:
        raise OatError(f"oat cannot run through {address}. Run it on a node of the cluster, with --ray auto.")
    with patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"):  # Ray sets variables of its own, too.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        if address == LOCAL:
            # Despite its name, this is the switch on every system. Without it, Ray replaces a loopback address with
            # the one that routes to a public DNS server, and listens on every interface.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        ray, quiet = import_ray(), {"logging_level": logging.ERROR, "log_to_driver": False}
        try:
            if address == LOCAL:
                _start(ray, num_cpus=cores, **quiet)
            else:
                ray.init(address, **quiet)
        except OatError:
            raise
        except Exception as error:  # Ray raises a bare one when its node does not start in time.
            remedy = "Leave out --ray" if address == LOCAL else "Check the address with `ray status`"
            raise OatError(f"cannot use Ray at {address}: {str(error).strip().rstrip('.')}. {remedy}.") from error
        try:
            yield
        finally:
            ray.shutdown()


def _start(ray: Any, **options: Any) -> None:
    from unittest.mock import patch

    node = ray._private.node.Node
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER or not hasattr(node, "start_api_server"):
        raise OatError("cannot keep this Ray to the loopback address. Start Ray yourself, and use --ray auto.")
    # Even with the dashboard and usage statistics off, the dashboard's process asks the metadata addresses of three
    # clouds where it runs. Ray has no option to leave that process out. Looking for TPUs can ask one of them too.
    with patch.object(node, "start_api_server"):
        ray.init(LOCAL, include_dashboard=False, resources={"TPU": 0}, **options)
