import functools
import importlib.util
import os
import shutil
import sys
import time

MEMORY_VARIABLE = "SHOTWRIGHT_GPU_GB"
_SHARE_OF_PEAK = 0.8

if sys.platform == "linux":  # Otherwise the gaps between one stage's tensors can starve the next on a small card.
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")


@functools.cache
def gpu_name() -> str | None:
    if not shutil.which("nvidia-smi"):  # With no driver there is no need for the seconds that importing torch takes.
        return None
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count()


def measure_tflops() -> float:
    """Roughly the pace that a job will keep, until one has been timed."""
    import torch

    side, dtype = (8192, torch.bfloat16) if gpu_name() else (1024, torch.float32)
    matrix = torch.randn(side, side, dtype=dtype, device=device())
    for repeats in (1, 10):
        started = time.perf_counter()
        sum((matrix @ matrix)[0, 0] for _ in range(repeats)).item()  # type: ignore[union-attr]
    return _SHARE_OF_PEAK * repeats * 2 * side**3 / 1e12 / (time.perf_counter() - started)


def device() -> str:
    return "cuda" if gpu_name() else "cpu"


def can_compile(device_type: str) -> bool:
    """PyTorch comes with Triton on Linux only. On a CPU, the networks that are run are too small to repay it."""
    return device_type == "cuda" and bool(importlib.util.find_spec("triton") and shutil.which("cc"))
