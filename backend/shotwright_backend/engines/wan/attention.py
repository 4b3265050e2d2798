"""Attention processors for diffusers' WanAttention, on one device or with the tokens shared out over several."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from diffusers.models.transformers.transformer_wan import WanAttention
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from .ranks import Shard

KeysAndValues = tuple[Tensor, Tensor]
Context = tuple[KeysAndValues, ...]  # of the text, and of the image if the backbone takes one
Rope = tuple[Tensor, Tensor]  # [1,N,1,D] each, as diffusers makes them


class Positions(NamedTuple):
    """Of the tokens that this rank holds."""

    cos: Tensor  # [1,n,1,D/2]
    sin: Tensor
    shard: Shard | None
    real: Tensor | None = None  # [B,1,1,n], false for the padding of a training batch

    @classmethod
    def of(cls, rope: Rope, own: Tensor | slice = slice(None), shard: Shard | None = None) -> "Positions":
        cos, sin = (table[:, own, :, ::2].float().contiguous() for table in rope)
        return cls(cos, sin, shard)


def quickest_kernels(device: torch.device) -> AbstractContextManager:
    """On Hopper, only cuDNN's uses the chip's own matrix instructions."""
    if device.type != "cuda":
        return nullcontext()
    order = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(order, set_priority=True)


def attend(query: Tensor, keys: Tensor, values: Tensor, real: Tensor | None = None) -> Tensor:
    """All are [B,N,heads,D]."""
    query, keys, values = query.transpose(1, 2), keys.transpose(1, 2), values.transpose(1, 2)
    return scaled_dot_product_attention(query, keys, values, real).transpose(1, 2)


class SelfAttention:
    def __call__(self, attention: WanAttention, tokens: Tensor, _: None, mask: None, positions: Positions) -> Tensor:
        def rotated(projected: Tensor) -> Tensor:
            real, imaginary = projected.unflatten(2, (attention.heads, -1, 2)).unbind(-1)
            cos, sin = positions.cos, positions.sin
            turned = (real * cos - imaginary * sin).type_as(tokens), (real * sin + imaginary * cos).type_as(tokens)
            return torch.stack(turned, dim=-1).flatten(3)

        query, keys = (
            rotated(attention.norm_q(attention.to_q(tokens))),
            rotated(attention.norm_k(attention.to_k(tokens))),
        )
        values = attention.to_v(tokens).unflatten(2, (attention.heads, -1))
        shard, run = positions.shard, attend if positions.real is None else partial(attend, real=positions.real)
        attended = shard.across_ranks(run, query, keys, values) if shard else run(query, keys, values)
        return attention.to_out[0](attended.flatten(2))


class PreparedCrossAttention:
    """Wan's cross-attention, given keys and values where it expects the text."""

    def __call__(self, attention: WanAttention, tokens: Tensor, context: Context, *unused: Any) -> Tensor:
        def heads(values: Tensor) -> Tensor:
            return values.unflatten(2, (attention.heads, -1))

        query = heads(attention.norm_q(attention.to_q(tokens)))
        from_text, *from_image = [attend(query, heads(keys), heads(values)) for keys, values in context]
        return attention.to_out[0]((from_text + from_image[0] if from_image else from_text).flatten(2))
