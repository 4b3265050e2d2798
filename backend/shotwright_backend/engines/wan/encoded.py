from typing import NamedTuple

from torch import Tensor

from .denoiser import Controls, Prompt
from .glimpses import RoughDecoder


class Encoded(NamedTuple):
    """All that a window needs but the words and the noise."""

    controls: Controls
    photos: list[tuple[Tensor | None, Tensor | None]]  # CLIP's embedding and RealisDance's reference, for each pass
    rough: RoughDecoder

    def prompts(self, texts: list[Tensor]) -> list[Prompt]:
        return [Prompt(text, *photo) for text, photo in zip(texts, self.photos, strict=False)]
