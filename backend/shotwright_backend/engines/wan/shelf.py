"""Blocks whose weights need not all fit on the card."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn


class Shelf:
    """Iterating gives each block with its weights on the device. The next one's are copied while it runs.

    The host's copy is not pinned: that would round each tensor up to a power of two, and a block takes longer to run
    than to copy. diffusers' own offloading hooks on `forward`, which the keys and values of the text do not go through.
    """

    def __init__(self, device: torch.device, blocks: Iterable[nn.Module] = ()) -> None:
        self._device, self.block_bytes = device, 0
        self._blocks: list[nn.Module] = []
        self._stored: dict[nn.Module, list[Tensor]] = {}
        self._copier = torch.cuda.Stream(device) if device.type == "cuda" else None
        for block in blocks:
            self.add(block, stays=True)

    def add(self, block: nn.Module, stays: bool) -> None:
        """The block is on the device."""
        self._blocks.append(block)
        self.block_bytes = max(self.block_bytes, sum(parameter.nbytes for parameter in block.parameters()))
        if not stays:
            self._store(block)

    def __len__(self) -> int:
        return len(self._blocks)

    @property
    def resident(self) -> int:
        return len(self._blocks) - len(self._stored)

    def keep(self, count: int) -> None:
        """They are spread evenly, so that the copies are too."""
        total = len(self._blocks)
        stays = [(at + 1) * count // total > at * count // total for at in range(total)]
        for block, on_device in sorted(zip(self._blocks, stays, strict=True), key=lambda pair: pair[1]):
            if on_device and block in self._stored:
                self._fetch(block)
                del self._stored[block]
            elif not on_device:
                self._store(block)

    def _store(self, block: nn.Module) -> None:
        if block not in self._stored:
            self._stored[block] = [parameter.data.cpu() for parameter in block.parameters()]
            self._release(block)

    def __iter__(self) -> Iterator[nn.Module]:
        if not self._stored:
            yield from self._blocks
            return
        fetched: list[nn.Module] = []
        try:
            for block in self._blocks:
                # The block before is still running, and its weights may be freed only once it has finished.
                before = list(fetched)
                if block in self._stored:
                    fetched.append(block)
                    with torch.cuda.stream(self._copier):
                        self._fetch(block)
                self._release_when_idle(before)
                del fetched[: len(before)]
                yield block
        finally:
            self._release_when_idle(fetched)

    def _release_when_idle(self, blocks: list[nn.Module]) -> None:
        if blocks and self._copier:
            torch.cuda.synchronize(self._device)
        for block in blocks:
            self._release(block)

    def _fetch(self, block: nn.Module) -> None:
        for parameter, stored in zip(block.parameters(), self._stored[block], strict=True):
            parameter.data = stored.to(self._device, copy=True)  # Even on a CPU, so that it behaves as a GPU does.

    def _release(self, block: nn.Module) -> None:
        for parameter in block.parameters():
            parameter.data = torch.empty(0, dtype=parameter.dtype, device=self._device)
