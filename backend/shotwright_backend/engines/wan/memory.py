"""Reads the card, and decides what stays on it."""

import math
import os
from typing import NamedTuple

import torch

from ...hardware import MEMORY_VARIABLE

GB = 10**9
_WIDTH = 5120  # of the backbone that the figures below are for
# For each token: the largest of a block's, the VAE's and the rays' temporaries, and the controller's states.
# bench.working_memory counts them.
_BYTES_PER_TOKEN, _BYTES_PER_TOKEN_AND_PASS = 190_000, 31_000
_CONTEXT_BYTES_PER_PASS = 0.65 * GB
_SPARE = 0.5 * GB  # for the allocator's gaps


class Plan(NamedTuple):
    """How many blocks stay on the card. The others are streamed."""

    backbone: int
    controller: int


def cap_allocator(device: torch.device) -> None:
    if device.type == "cuda" and _cap() < (total := torch.cuda.mem_get_info(device)[1]):
        torch.cuda.set_per_process_memory_fraction(_cap() / total, torch.cuda.current_device())


def free_bytes(device: torch.device) -> float:
    """What may still be allocated, other programs and the operator's cap considered."""
    if device.type != "cuda":
        return _cap()
    usable = min(torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device), _cap())
    return usable - torch.cuda.memory_allocated(device)


def working_bytes(tokens: int, passes: int, width: int, item_size: int) -> float:
    per_token = _BYTES_PER_TOKEN + passes * _BYTES_PER_TOKEN_AND_PASS
    return (tokens * per_token + passes * _CONTEXT_BYTES_PER_PASS + _SPARE) * width / _WIDTH * item_size / 2


def plan_blocks(room: float, backbone: tuple[int, int], controller: tuple[int, int]) -> Plan:
    """Each network is its number of blocks and their size. The controller's run quickly, so they stay first."""
    (count, size), (controller_count, controller_size) = backbone, controller
    if room >= count * size + controller_count * controller_size:
        return Plan(count, controller_count)
    room = max(room - 2 * size, 0)  # One block runs while the next arrives.
    if room < controller_count * controller_size:
        return Plan(0, int(room // controller_size))
    return Plan(int((room - controller_count * controller_size) // size), controller_count)


def _cap() -> float:
    return float(os.environ.get(MEMORY_VARIABLE, math.inf)) * GB
