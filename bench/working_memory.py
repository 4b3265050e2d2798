"""python -m bench.working_memory: each stage's tensors at full size, counted, beside the room that the plan leaves.

It counts the uncompiled code on the meta device, and no library's own workspace.
"""

import collections
import weakref
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from diffusers import AutoencoderKLWan
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from shotwright_backend.engines.wan import attention, memory
from shotwright_backend.engines.wan.denoiser import CameraControl, Controls, Prompt
from shotwright_backend.engines.wan.vae import Vae
from shotwright_backend.engines.wan.weights import assemble
from shotwright_protocol.quality import Step
from shotwright_stage.conform import Size, token_count

from . import networks

META = torch.device("meta")


class PeakBytes(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._live: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        def storages(tree: Any) -> set[torch.UntypedStorage]:
            return {leaf.untyped_storage() for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)}

        result = operation(*arguments, **options or {})
        for storage in storages(result) - storages(arguments):
            self._live[storage] = storage.nbytes()
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def peaks(size: Size, passes: int, fp8: bool) -> tuple[dict[str, int], float]:
    """In bytes, for 81 frames: each stage's, and the room that the plan leaves."""
    shape, grid, tokens = networks.SHAPES["full"], (21, size.height // 8, size.width // 8), token_count(size, 81)
    with META:
        denoiser = assemble(networks.backbone(shape, torch.bfloat16), networks.controller(shape), META, fp8=fp8)
        vae = Vae(AutoencoderKLWan(), torch.bfloat16, META, compiled=False)

    def latents(channels: int) -> torch.Tensor:
        return torch.empty(1, channels, *grid)

    def video(channels: int, frames: int, batch: int = 1) -> torch.Tensor:
        return torch.empty(batch, channels, frames, *size[::-1])

    def steps() -> None:
        prompts, step = (
            [Prompt(torch.empty(1, 512, 4096), torch.empty(1, 257, 1280))] * passes,
            Step(passes > 1, 1, False),
        )
        cached = [step, step._replace(reused=True)] * (passes > 1)
        job = denoiser.prepare(prompts, Controls(latents(20), torch.empty(1, tokens, 1024)), cached)
        for _ in range(2):
            denoiser(job, latents(16), torch.empty(1), step)

    stages: dict[str, Callable[[], object]] = {
        "encoding body and hands": lambda: vae.encode(video(3, frames, batch=2) for frames in (1, 4, 4)),
        "hints": lambda: denoiser.hints(latents(20), CameraControl(latents(16), video(1, 81), video(6, 81))),
        "steps": steps,
        "decoding": lambda: collections.deque(vae.decode(latents(16)[:, :, :3]), maxlen=0),
    }
    found = {}
    for name, stage in stages.items():
        # A fused attention kernel holds only its output.
        fused = mock.patch.object(attention, "attend", lambda query, keys, values: torch.empty_like(query))
        with torch.no_grad(), META, fused, PeakBytes() as counter:
            stage()
        found[name] = counter.peak
    return found, memory.working_bytes(tokens, passes, width=5120, item_size=2)


def main() -> None:
    for size in (Size(768, 480), Size(1280, 720)):
        for passes, fp8 in ((2, False), (2, True), (1, True)):
            found, room = peaks(size, passes, fp8)
            stages = ", ".join(f"{name} {peak / 1e9:.1f}" for name, peak in found.items())
            print(f"{size}, {passes} pass(es), FP8 {fp8}: {stages}; room {room / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
