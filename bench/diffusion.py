"""python -m bench.diffusion: whole clips at each quality on random weights, beside stock diffusers and the floor."""

import argparse
import collections
import dataclasses
import os
import time
import traceback
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from shotwright_backend.engines.uni3c.engine import Uni3CEngine
from shotwright_backend.engines.wan import memory
from shotwright_backend.engines.wan.denoiser import Controls, Denoiser, Prompt
from shotwright_backend.engines.wan.encoders import Encoders
from shotwright_backend.engines.wan.original_layout import SCHEDULE, image_processor
from shotwright_backend.engines.wan.weights import assemble
from shotwright_backend.hardware import MEMORY_VARIABLE, can_compile
from shotwright_protocol.progress import Progress, Reporter
from shotwright_protocol.quality import Step, estimate_seconds, plan_steps, work_of
from shotwright_protocol.tasks import Settings
from shotwright_stage.conform import token_count

from . import networks
from .common import median_seconds
from .rasteriser import orbit

GUIDED = Step(guided=True, control_strength=1, reused=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=networks.SHAPES, default="full", help="full is for an 80 GB GPU")
    parser.add_argument("--count", action="store_true", help="count operations on the meta device; needs no GPU")
    parser.add_argument("--skip", nargs="*", default=(), help="parts to leave out, such as stock or capped")
    options = parser.parse_args()
    device = torch.device("meta" if options.count else "cuda" if torch.cuda.is_available() else "cpu")
    if options.shape == "full" and device.type == "cpu":
        parser.error("the full shape needs a GPU; use --shape small, or --count")
    with torch.no_grad():
        bench = Bench(networks.SHAPES[options.shape], device)
        parts = [bench.count] if options.count else [bench.stock, bench.exact, bench.capped, bench.fast, bench.draft]
        failures = [part for part in parts if part.__name__ not in options.skip and not _succeeds(part)]
    raise SystemExit(len(failures))


def _succeeds(part: Callable[[], None]) -> bool:
    """GPU time is dear, so one failure must not lose the other figures."""
    try:
        part()
    except Exception:
        traceback.print_exc()
        return False
    return True


class Bench:
    def __init__(self, shape: networks.Shape, device: torch.device) -> None:
        self._shape, self._device, self._on_gpu = shape, device, device.type == "cuda"
        self._dtype = torch.float32 if device.type == "cpu" else torch.bfloat16
        self._tokens = token_count(shape.size, shape.frames)
        grid = shape.frames // 4 + 1, shape.size.height // 8, shape.size.width // 8
        with device:
            self._backbone, self._controller = networks.backbone(shape, self._dtype), networks.controller(shape)
            self._latents, self._condition = (torch.randn(1, channels, *grid) for channels in (16, 20))
            image, texts = torch.randn(1, 257, 1280).to(self._dtype), torch.randn(2, 1, 512, 4096).to(self._dtype)
            self._prompts, self._timestep = [Prompt(text, image) for text in texts], torch.tensor([900])
            self._hints = torch.randn(1, self._tokens, self._controller.config.dim)
            if device.type == "meta":
                return
            self._networks = networks.encoders(shape, self._dtype)
            side = 8192 if self._on_gpu else 1024
            left, right = torch.randn(2, side, side).to(self._dtype)
        self._networks.to_pixels = image_processor(224)  # It works on the host.
        # For long enough that a GPU settles at its power limit, as it does in a job.
        self._peak = (
            600 * 2 * side**3 / 1e12 / self._seconds(lambda: [(left @ right)[0, 0].clone() for _ in range(600)])
        )
        print(f"{torch.cuda.get_device_name() if self._on_gpu else 'CPU'}: matrix products at {self._peak:.3g} TFLOP/s")
        conditions = orbit(shape.size, shape.frames).conditions()
        self._conditions = dataclasses.replace(conditions, frames=list(conditions.frames()).__iter__)
        self._encoders: Encoders | None = None
        self._exact: torch.Tensor | None = None

    def count(self) -> None:
        for label, make in (("Stock diffusers", lambda: self._stock_step), ("Ours", lambda: self._step(self._ours()))):
            step = make()
            with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
                step()
            print(f"{label}: {counter.get_total_flops() / 1e12:.4g} TFLOP")
        print(f"The floor that the estimates use: {work_of(GUIDED, self._tokens, fp8=False):.4g} TFLOP")

    def stock(self) -> None:
        print(f"Stock diffusers: {self._seconds(self._stock_step):.2f} s a guided step{self._memory()}")
        vae, video = (
            self._networks.vae,
            torch.randn(1, 3, self._shape.frames, *self._shape.size[::-1], device=self._device),
        )
        encoding, decoding = self._seconds(lambda: vae.encode(video)), self._seconds(lambda: vae.decode(self._latents))
        print(f"  its VAE: {2 * encoding + decoding:.2f} s to encode two videos and decode one")

    def exact(self) -> None:
        denoiser = self._ours()
        step = self._step(denoiser)
        seconds, self._exact = self._seconds(step, runs=2), step()[0]
        floor = f", {work_of(GUIDED, self._tokens, False) / self._peak / seconds:.0%} of the floor" * self._on_gpu
        print(f"exact: {seconds:.2f} s a guided step{floor}{self._memory()}")
        del step
        engine = self._engine(denoiser)
        for label, key in (("first clip", "a"), ("new conditions", "b"), ("new seed and prompt", "b")):
            self._clip(f"  one step, {label}", engine, Settings(label, steps=1), key)

    def capped(self) -> None:
        if self._on_gpu:
            self._under_cap(24, self._ours(), Settings(steps=2))

    def fast(self) -> None:
        denoiser = self._ours(fp8=True)
        step = self._step(denoiser)
        print(f"FP8: {self._seconds(step):.2f} s a guided step{self._memory()}")
        if self._exact is not None:
            print(f"  its velocity is {float((step()[0] - self._exact).norm() / self._exact.norm()):.3f} off exact's")
        del step
        self._clip("fast", self._engine(denoiser), Settings(quality="fast"), "c")

    def draft(self) -> None:
        """A merged LoRA costs no time, so none is loaded."""
        denoiser = self._ours(fp8=True)
        engine = self._engine(denoiser)
        for label in ("draft", "draft again, with a new seed"):
            self._clip(label, engine, Settings(quality="draft"), "d")
        if self._on_gpu:
            del engine
            self._under_cap(12, denoiser, Settings(quality="draft"))

    def _under_cap(self, gigabytes: int, denoiser: Denoiser, settings: Settings) -> None:
        os.environ[MEMORY_VARIABLE], self._encoders = str(gigabytes), None
        kept = self._networks
        try:
            self._networks = networks.on_host(kept)
            engine = self._engine(denoiser)
            plan = denoiser.make_room(self._tokens, 1 + plan_steps(settings, False)[0].guided)
            torch.cuda.empty_cache()
            memory.cap_allocator(self._device)
            self._clip(f"{settings.quality} in {gigabytes} GB, {plan}", engine, settings, "e")
        finally:
            del os.environ[MEMORY_VARIABLE]
            torch.cuda.set_per_process_memory_fraction(1.0)
            self._networks, self._encoders = kept, None
            denoiser.make_room(self._tokens, 2)

    def _clip(self, label: str, engine: Uni3CEngine, settings: Settings, key: str) -> None:
        stages: dict[str, float] = collections.defaultdict(float)
        stage, since = "", time.perf_counter()

        def watch(progress: Progress) -> None:
            nonlocal stage, since
            if progress.stage != stage:
                self._wait()
                stages[stage] += time.perf_counter() - since
                stage, since = progress.stage, time.perf_counter()

        self._memory()
        collections.deque(engine.generate(dataclasses.replace(self._conditions, key=key), settings, Reporter(watch)), 0)
        watch(Progress("Done"))
        total, parts = sum(stages.values()), ", ".join(f"{name} {each:.2f}" for name, each in stages.items() if name)
        estimate = estimate_seconds(settings, False, [self._tokens], engine.tflops or 1)
        print(f"{label}: {total:.2f} s, {total - stages['Sampling']:.2f} s outside the steps{self._memory()}")
        print(f"    {parts}; estimated {estimate:.1f} s")

    def _stock_step(self) -> object:
        video = torch.cat([self._latents, self._condition], 1).to(self._dtype)
        return [self._backbone(video, self._timestep, prompt.text, prompt.image) for prompt in self._prompts]

    def _ours(self, fp8: bool = False) -> Denoiser:
        """It changes the backbone, so the stock step has to come first, and FP8 last."""
        is_fp8 = self._backbone.blocks[0].attn1.to_q.weight.itemsize == 1
        denoiser = assemble(self._backbone, self._controller, self._device, fp8=fp8 and not is_fp8)
        if can_compile(self._device.type):
            denoiser.compile()
        return denoiser

    def _step(self, denoiser: Denoiser) -> Callable[[], list[torch.Tensor]]:
        with torch.inference_mode(self._device.type != "meta"):
            job = denoiser.prepare(self._prompts, Controls(self._condition, self._hints))
        return torch.inference_mode(self._device.type != "meta")(
            partial(denoiser, job, self._latents, self._timestep, GUIDED)
        )

    def _engine(self, denoiser: Denoiser) -> Uni3CEngine:
        self._encoders = self._encoders or Encoders(self._networks, self._dtype, self._device)
        return Uni3CEngine(denoiser, self._encoders, SCHEDULE)

    def _seconds(self, work: Callable[[], object], runs: int = 1) -> float:
        self._memory()
        return median_seconds(lambda: (work(), self._wait()), runs)

    def _wait(self) -> bool:
        if self._on_gpu:
            torch.cuda.synchronize()
        return True

    def _memory(self) -> str:
        """Since it was last asked."""
        if not self._on_gpu:
            return ""
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return f", peak {peak / 1e9:.1f} GB"


if __name__ == "__main__":
    main()
