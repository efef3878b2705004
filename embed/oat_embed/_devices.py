"""What differs on a GPU."""

from __future__ import annotations

from typing import Any


def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def half_precision() -> Any:
    """bfloat16 where the GPU has it, since some models overflow float16."""
    import torch

    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
