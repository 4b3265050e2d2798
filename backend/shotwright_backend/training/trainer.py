"""One training loop for every model, on one device or on those that `torchrun` starts."""

import dataclasses
import hashlib
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn import functional

from shotwright_stage.errors import InputError

from ..engines.wan.encoders import Encoders, load_networks
from .batches import Order, add_noise, chance_of
from .latents import LatentCache
from .recipe import Recipe
from .state import load_state, save_state, whole_weights
from .trainee import Trainee

STATE = Path("training/state.pt")

_LONGEST_GRADIENT = 1.0
_SAID_EVERY = 50  # steps


class Machinery(NamedTuple):
    """How the work is done, which changes what is learnt only by rounding."""

    dtype: torch.dtype = torch.float32  # of products and frozen weights. What learns is kept in float32.
    at_once: int = 1  # clips on each device
    recompute: bool = False
    fsdp: bool = False
    save_every: int = 500


class Trainer:
    def __init__(
        self, accelerator: Accelerator, trainee: Trainee, clips: list[Path], recipe: Recipe, machinery: Machinery
    ) -> None:
        self._accelerator, self._trainee, self._recipe, self._machinery = accelerator, trainee, recipe, machinery
        self._settings, self._cache = _settings_of(trainee, clips, recipe), self._encoded(clips)
        self._order = Order([self._cache[number]["video"].shape for number in range(len(clips))], recipe)
        trainee.get_ready(self._cache[0], machinery.recompute)
        self._model = self._sharded() if machinery.fsdp else accelerator.prepare(trainee)
        self._learning = [parameter for parameter in trainee.parameters() if parameter.requires_grad]
        self._optimiser = torch.optim.AdamW(self._learning, recipe.rate, betas=(0.9, 0.99), fused=True)

    def run(self, out: Path) -> None:
        """It goes on from the state in `out`, if there is one."""
        accelerator, steps, losses = self._accelerator, self._recipe.steps, []
        first = load_state(out / STATE, self._settings, self._model, self._optimiser) if (out / STATE).exists() else 0
        # Steps that were logged after the last save are done again.
        accelerator.init_trackers("tensorboard", init_kwargs={"tensorboard": {"purge_step": first + 1}})
        for done in range(first + 1, steps + 1):
            figures = self._step(done - 1)
            accelerator.log(figures, done)
            losses.append(figures["loss"])
            if done % _SAID_EVERY == 0 or done == steps:
                self._say(f"Step {done} of {steps}: loss {np.mean(losses):.4f}")
                losses.clear()
            if done % self._machinery.save_every == 0 or done == steps:
                self._save(out, done)

    def _say(self, text: str) -> None:
        self._accelerator.print(text, flush=True)

    def _save(self, out: Path, done: int) -> None:
        """The state comes last, so a run that it calls finished has its weights."""
        folder = out if self._accelerator.is_main_process else None
        self._trainee.export(whole_weights, folder)
        save_state(folder and folder / STATE, done, self._settings, self._model, self._optimiser)

    def _step(self, step: int) -> dict[str, float]:
        accelerator, recipe, at_once = self._accelerator, self._recipe, self._machinery.at_once
        own = range(accelerator.process_index, recipe.batch, accelerator.num_processes)
        loss = torch.zeros((), device=accelerator.device)
        for start in range(0, len(own), at_once):
            slots = own[start : start + at_once]
            waits = start + at_once < len(own) and not self._machinery.fsdp  # FSDP would hold whole gradients.
            with accelerator.no_sync(self._model) if waits else nullcontext():
                share = self._loss(step, slots) * len(slots) / len(own)
                accelerator.backward(share)
            loss += share.detach()
        length = nn.utils.clip_grad_norm_(self._learning, _LONGEST_GRADIENT)
        figures = {"loss": accelerator.reduce(loss, "mean").item(), "gradient": length.item()}
        if not np.isfinite(list(figures.values())).all():
            raise InputError(f"The loss is not finite at step {step + 1}. Start again with a lower --rate.")
        self._optimiser.param_groups[0]["lr"] = recipe.rate_at(step)
        self._optimiser.step()
        self._optimiser.zero_grad()
        return figures | {"rate": recipe.rate_at(step)}

    def _loss(self, step: int, slots: range) -> Tensor:
        clips, randoms = self._order.clips_at(step), [chance_of(self._recipe, step, slot) for slot in slots]
        batch = self._trainee.batch([self._cache[clips[slot]] for slot in slots], randoms, self._accelerator.device)
        noised = add_noise(batch["video"], randoms, self._recipe.shift)
        with self._accelerator.autocast():
            velocity = self._model(noised.latents, noised.timestep, batch)
        return functional.mse_loss(velocity.float(), noised.velocity)

    def _encoded(self, clips: list[Path]) -> LatentCache:
        accelerator, trainee, dtype = self._accelerator, self._trainee, self._machinery.dtype

        def load_encoders() -> Encoders:
            networks = load_networks(trainee.source, dtype, takes_image=bool(trainee.backbone.config.image_dim))
            return Encoders(networks, dtype, accelerator.device)

        cache = LatentCache(clips, trainee.source, dtype, trainee.parts())
        cache.fill(range(accelerator.process_index, len(clips), accelerator.num_processes), load_encoders, self._say)
        accelerator.wait_for_everyone()
        return cache

    def _sharded(self) -> nn.Module:
        """accelerate would shard only on GPUs. PyTorch's own call also does on CPUs, where it can be tested."""
        mesh = init_device_mesh(self._accelerator.device.type, (self._accelerator.num_processes,))
        for unit in (*self._trainee.blocks(), self._trainee):
            fully_shard(unit, mesh=mesh)
        return self._trainee


def _settings_of(trainee: Trainee, clips: list[Path], recipe: Recipe) -> dict[str, Any]:
    """What a resumed run must keep. Folders may move, so the backbone is known by its first layer."""
    names = "/".join(clip.name for clip in clips).encode()
    first_layer = trainee.backbone.patch_embedding.weight.detach().bfloat16().float().cpu().numpy().tobytes()
    marks = {
        "clips": f"{len(clips)} ({hashlib.sha256(names).hexdigest()[:8]})",
        "backbone": hashlib.sha256(first_layer).hexdigest()[:8],
    }
    settings = trainee.settings() | dataclasses.asdict(recipe) | marks
    if not recipe.decay:  # Then a run may be made longer.
        del settings["steps"]
    return settings
