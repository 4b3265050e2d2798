"""How a step is shared out: by guidance pass, and by token (Ulysses). Shares may be uneven, so nothing is padded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed


def share_of(count: int, index: int, size: int) -> slice:
    return slice(count * index // size, count * (index + 1) // size)


def _length(count: int, index: int, size: int) -> int:
    return len(range(count)[share_of(count, index, size)])


@dataclass(frozen=True)
class Ranks:
    """Those that share one pass's tokens."""

    index: int = 0
    size: int = 1
    group: Any = None

    def share(self, count: int) -> slice:
        return share_of(count, self.index, self.size)

    def shard(self, *counts: int) -> "Shard | None":
        """For a sequence of several runs of tokens, of each of which every rank has its share."""
        lengths = [sum(_length(count, index, self.size) for count in counts) for index in range(self.size)]
        return Shard(self, lengths) if self.size > 1 else None


@dataclass(frozen=True)
class Shard:
    ranks: Ranks
    lengths: list[int]  # of each rank's tokens

    @torch.compiler.disable
    def across_ranks(self, attend: Callable[..., Tensor], query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Each rank swaps its tokens of all heads for all tokens of its heads, attends, and swaps back."""
        (batch, own_length, heads, width), size = query.shape, self.ranks.size
        counts = [_length(heads, index, size) for index in range(size)]
        own_heads = counts[self.ranks.index]
        sent = torch.stack([query, keys, values]).split(counts, dim=3)
        whole = torch.cat(self._exchange(sent, [(3, batch, each, own_heads, width) for each in self.lengths]), dim=2)
        attended = attend(*whole) if own_heads else whole[0]
        shapes = [(batch, own_length, count, width) for count in counts]
        return torch.cat(self._exchange(attended.split(self.lengths, dim=1), shapes), dim=2)

    def _exchange(self, parts: Sequence[Tensor], shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
        sent_sizes, sizes = [part.numel() for part in parts], list(map(math.prod, shapes))
        sent, received = parts[0].new_empty(sum(sent_sizes)), parts[0].new_empty(sum(sizes))
        for place, part in zip(sent.split(sent_sizes), parts, strict=True):
            place.view(part.shape).copy_(part)
        distributed.all_to_all_single(received, sent, sizes, sent_sizes, self.ranks.group)
        return [part.view(shape) for part, shape in zip(received.split(sizes), shapes, strict=True)]


@dataclass(frozen=True)
class Layout:
    everyone: Ranks = Ranks()
    half: Ranks | None = None  # this rank's, if there is an even number

    @classmethod
    def of_world(cls) -> "Layout":
        rank, size = distributed.get_rank(), distributed.get_world_size()
        if size % 2:
            return cls(Ranks(rank, size))
        halves = [distributed.new_group(list(range(size)[share_of(size, half, 2)])) for half in (0, 1)]
        return cls(Ranks(rank, size), Ranks(rank % (size // 2), size // 2, halves[rank // (size // 2)]))

    def split(self, passes: int, always_guided: bool) -> tuple[Ranks, range]:
        """This rank's fellows, and its passes. Halves exchange less, but one would idle in a step with no guidance."""
        if not (self.half and passes == 2 and always_guided):
            return self.everyone, range(passes)
        own = self.everyone.index // self.half.size
        return self.half, range(own, own + 1)

    def add_up(self, tensor: Tensor) -> None:
        if self.everyone.size > 1:
            distributed.all_reduce(tensor)
