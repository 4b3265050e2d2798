"""Wan attends to a prompt's padding. Those tokens are all alike, so in training one of them stands for the rest."""

import math
from collections.abc import Sequence
from typing import Any

from diffusers.models.transformers.transformer_wan import WanAttention
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ..engines.wan.attention import attend
from ..engines.wan.encoders import TEXT_TOKENS


def without_padding(text: Tensor) -> Tensor:
    """From the encoder's [1,512,D] to [L,D]."""
    return text[0, text[0].any(dim=1)]


def batch_texts(texts: Sequence[Tensor]) -> Tensor:
    """[B,L+1,D]. Unless a prompt fills all 512, the last token of each is padding."""
    return functional.pad(pad_sequence(list(texts), batch_first=True), (0, 0, 0, 1))[:, :TEXT_TOKENS]


class ShortCrossAttention:
    """For a context of the image's tokens and then `batch_texts`. It gives what Wan's own does with all 512."""

    def __init__(self, image_tokens: int) -> None:
        self._image_tokens = image_tokens

    def __call__(self, attention: WanAttention, tokens: Tensor, context: Tensor, *unused: Any) -> Tensor:
        def heads(values: Tensor) -> Tensor:
            return values.unflatten(2, (attention.heads, -1))

        image, text = context.tensor_split([self._image_tokens], dim=1)
        query = heads(attention.norm_q(attention.to_q(tokens)))
        copies = query.new_zeros(1, text.shape[1])
        copies[0, -1] = math.log(TEXT_TOKENS - text.shape[1] + 1)
        attended = attend(query, heads(attention.norm_k(attention.to_k(text))), heads(attention.to_v(text)), copies)
        if self._image_tokens:
            keys = attention.norm_added_k(attention.add_k_proj(image))
            attended = attended + attend(query, heads(keys), heads(attention.add_v_proj(image)))
        return attention.to_out[0](attended.flatten(2))
