import functools
import shutil


@functools.cache
def gpu_name() -> str | None:
    if not shutil.which("nvidia-smi"):  # With no driver there is no need for the seconds that importing torch takes.
        return None
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def device() -> str:
    return "cuda" if gpu_name() else "cpu"
