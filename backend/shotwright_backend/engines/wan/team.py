"""Several processes, each with a GPU. The first does the whole job, and tells the others when to share in a step.

So a job is cancelled for all by the first stopping, and only it reads files, encodes and decodes.
"""

import datetime
import functools
import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import torch
from msgspec import Struct
from torch import Tensor, distributed

from shotwright_protocol.quality import Step
from shotwright_stage.errors import InputError

from ...hardware import device
from ...processes import team_size
from .. import Models
from .denoiser import Controls, Denoiser, Job, Prompt
from .ranks import Layout
from .weights import load_models

Denoise = Callable[[Tensor, Tensor, Step], list[Tensor]]

_FOR_EVER = datetime.timedelta(days=3650)  # A server's followers wait as long as it does.


class _Load(Struct, tag=True):
    models: Models


class _Prepare(Struct, tag=True):
    steps: list[Step]
    tokens: int


class _Step(Struct, tag=True):
    step: Step


class _Finish(Struct, tag=True):
    for_good: bool


class _Order(Struct):
    command: _Load | _Prepare | _Step | _Finish
    tensors: list[tuple[str, list[int]] | None]  # the type and shape of each that follows


class Team:
    def __init__(self) -> None:
        self.device, self.is_broken = torch.device(device()), False
        if self.device.type == "cuda":
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        rank, size = int(os.environ["RANK"]), team_size()
        backend = "nccl" if self.device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, os.environ.get("SHOTWRIGHT_RENDEZVOUS"), rank=rank, world_size=size)
        self._orders = distributed.new_group(backend="gloo", timeout=_FOR_EVER)
        self.layout = Layout.of_world()

    def load(self, models: Models) -> Denoiser:
        self._send(_Load(models))
        loaded = self._load_together(models)
        if isinstance(loaded, Exception):
            raise loaded
        return loaded

    @contextmanager
    def sampling(
        self, denoiser: Denoiser, prompts: Sequence[Prompt], controls: Controls, steps: list[Step], tokens: int
    ) -> Iterator[Denoise]:
        def denoise(latents: Tensor, timestep: Tensor, step: Step) -> list[Tensor]:
            with self._in_step():
                self._send(_Step(step), latents, timestep)
                return denoiser(job, latents, timestep, step)

        with self._in_step():
            self._send(_Prepare(steps, tokens), *controls, *(part for prompt in prompts for part in prompt))
            job = denoiser.prepare(prompts, controls, steps)
        try:
            yield denoise
        finally:
            self.finish(for_good=False)

    def finish(self, for_good: bool) -> None:
        if not self.is_broken:
            self._send(_Finish(for_good))
            if for_good:
                distributed.destroy_process_group()

    def follow(self) -> None:
        denoiser: Any = None
        job: Job | None = None
        while True:
            command, tensors = self._receive()
            if isinstance(command, _Load):
                denoiser = None
                gc.collect()
                denoiser = self._load_together(command.models)
                continue
            with torch.inference_mode():
                match command:
                    case _Prepare(steps, tokens):
                        first = len(Controls._fields)
                        prompts = [Prompt(*tensors[at : at + 3]) for at in range(first, len(tensors), 3)]
                        denoiser.make_room(tokens, len(prompts))
                        job = denoiser.prepare(prompts, Controls(*tensors[:first]), steps)
                    case _Step(step):
                        denoiser(job, *tensors, step)
                    case _Finish(for_good=False):
                        job = None
                    case _Finish():
                        return distributed.destroy_process_group()

    def _load_together(self, models: Models) -> Denoiser | Exception:
        outcome: Denoiser | Exception
        try:
            outcome = load_models(models, self.device, self.layout)
        except Exception as error:
            outcome = error
        failures = torch.tensor(isinstance(outcome, Exception), dtype=torch.int)
        distributed.all_reduce(failures, group=self._orders)
        if failures and not isinstance(outcome, Exception):
            return InputError("Another GPU's process could not load the models. Check its files and its free memory.")
        return outcome

    @contextmanager
    def _in_step(self) -> Iterator[None]:
        """A failure here leaves the others waiting in an exchange, from which only ending this process frees them."""
        self.is_broken = True
        yield
        self.is_broken = False

    def _send(self, command: Any, *tensors: Tensor | None) -> None:
        described = [None if each is None else (str(each.dtype).split(".")[1], list(each.shape)) for each in tensors]
        order = torch.tensor(list(msgspec.msgpack.encode(_Order(command, described))), dtype=torch.uint8)
        for part in (torch.tensor(len(order)), order):
            distributed.broadcast(part, 0, self._orders)
        for tensor in tensors:
            if tensor is not None and tensor.numel():
                distributed.broadcast(tensor.contiguous(), 0)

    def _receive(self) -> tuple[Any, list[Any]]:
        distributed.broadcast(length := torch.tensor(0), 0, self._orders)
        distributed.broadcast(encoded := torch.empty(int(length), dtype=torch.uint8), 0, self._orders)
        order = msgspec.msgpack.decode(encoded.numpy().data, type=_Order)
        tensors = [
            each and torch.empty(each[1], dtype=getattr(torch, each[0]), device=self.device) for each in order.tensors
        ]
        for tensor in tensors:
            if isinstance(tensor, Tensor) and tensor.numel():
                distributed.broadcast(tensor, 0)
        return order.command, tensors


@functools.cache
def join_team() -> Team | None:
    """The one that `torchrun` or `serve --gpus` has described in the environment, if any."""
    return Team() if team_size() > 1 else None
