"""python -m bench.step: one guided step with random weights, ours beside stock diffusers (which has no controller)."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers import WanTransformer3DModel
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from shotwright_backend.engines.uni3c.controller import ControllerConfig, PCDController
from shotwright_backend.engines.uni3c.denoiser import CameraControl, Denoiser, Prompt

from .common import median_seconds

MANIFESTS = Path(__file__).parents[1] / "tests/data/manifests"
# Latent frames, rows and columns, and what differs from the published configurations.
SHAPES: dict[str, tuple[tuple[int, int, int], dict[str, int], dict[str, int]]] = {
    "full": ((21, 60, 96), {}, {}),
    "small": (
        (5, 32, 48),
        {"num_attention_heads": 5, "num_layers": 8, "ffn_dim": 1728, "added_kv_proj_dim": 640},
        {"conv_out_dim": 640, "time_embed_dim": 640, "dim": 128, "ffn_dim": 512, "num_heads": 2, "num_layers": 4},
    ),
}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="full", help="full is 14B at 480x768x81, for an 80 GB GPU")
    parser.add_argument("--count", action="store_true", help="count operations on the meta device; needs no GPU")
    options = parser.parse_args()
    on_gpu = torch.cuda.is_available() and not options.count
    if options.shape == "full" and not (on_gpu or options.count):
        parser.error("the full shape needs a GPU; use --shape small, or --count")
    with torch.device("meta" if options.count else "cuda" if on_gpu else "cpu"):
        stock, make_ours = build(options.shape)
        measure = count if options.count else timed
        print(f"{options.shape} shape, bfloat16, {torch.cuda.get_device_name() if on_gpu else 'no GPU'}")
        theirs = measure("Stock diffusers", stock)
        print(f"Stock over ours: {theirs / measure('Ours, with the controller', make_ours()):.3f}")


def build(shape: str) -> tuple[Callable[[], object], Callable[[], Callable[[], object]]]:
    """The stock step, and a way to make ours afterwards: it changes the backbone's attention processors."""
    (frames, rows, columns), backbone_changes, controller_changes = SHAPES[shape]
    torch.set_default_dtype(torch.bfloat16)  # In float32 the backbone alone would take 66 GB.
    backbone = WanTransformer3DModel(**published("wan_i2v_14b_transformer") | backbone_changes).eval()
    torch.set_default_dtype(torch.float32)
    for name, parameter in backbone.named_parameters():
        if set(name.split(".")) & set(backbone._keep_in_fp32_modules):
            parameter.data = parameter.data.float()
    backbone.rope.float()
    latents, condition, render = (torch.randn(1, channels, frames, rows, columns) for channels in (16, 20, 16))
    prompts, image = torch.randn(2, 1, 512, 4096).bfloat16(), torch.randn(1, 257, 1280).bfloat16()
    timestep = torch.tensor([900])

    def stock() -> object:
        return [backbone(torch.cat([latents, condition], 1).bfloat16(), timestep, text, image) for text in prompts]

    def make_ours() -> Callable[[], object]:
        config = ControllerConfig(**published("uni3c_controller")["controlnet_cfg"] | controller_changes)
        denoiser = Denoiser(backbone, PCDController(config).set_precision(torch.bfloat16).eval())
        holes, rays = (torch.randn(1, channels, 4 * frames - 3, 8 * rows, 8 * columns) for channels in (1, 6))
        job = denoiser.prepare([Prompt(text, image) for text in prompts], condition, CameraControl(render, holes, rays))
        return lambda: denoiser(job, latents, timestep, 1.0)

    return stock, make_ours


def published(name: str) -> dict[str, Any]:
    return json.loads((MANIFESTS / f"{name}.json").read_bytes())["config"]


def timed(label: str, step: Callable[[], object]) -> float:
    if not torch.cuda.is_available():
        seconds, memory = median_seconds(step), ""
    else:

        def finished_step() -> None:
            step()
            torch.cuda.synchronize()

        torch.cuda.reset_peak_memory_stats()
        seconds, memory = median_seconds(finished_step), f", peak {torch.cuda.max_memory_allocated() / 1e9:.1f} GB"
    print(f"{label}: {seconds:.2f} s{memory}")
    return seconds


def count(label: str, step: Callable[[], object]) -> float:
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        step()
    print(f"{label}: {counter.get_total_flops() / 1e12:.4g} TFLOP")
    return counter.get_total_flops()


if __name__ == "__main__":
    main()
