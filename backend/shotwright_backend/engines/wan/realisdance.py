"""RealisDance-DiT: Wan with a way in for body and hand videos, and the photo as extra tokens."""

import torch
from diffusers import WanTransformer3DModel
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from .attention import Rope
from .latents import PATCH

_REFERENCE_FRAME = 81


class RealisDanceTransformer(WanTransformer3DModel):
    """Holds the weights under their published names. `Denoiser` runs them."""

    @register_to_config
    def __init__(
        self,
        patch_size: tuple[int, ...] = PATCH,
        num_attention_heads: int = 40,
        attention_head_dim: int = 128,
        in_channels: int = 36,
        out_channels: int = 16,
        text_dim: int = 4096,
        freq_dim: int = 256,
        ffn_dim: int = 13824,
        num_layers: int = 40,
        cross_attn_norm: bool = True,
        qk_norm: str = "rms_norm_across_heads",
        eps: float = 1e-6,
        image_dim: int | None = None,
        added_kv_proj_dim: int | None = None,
        rope_max_seq_len: int = 1024,
        add_cond_in_dim: int = 32,
        attn_cond_in_dim: int = 16,
        shift_f: bool = True,
        shift_h: bool = True,
        shift_w: bool = True,
    ) -> None:
        # diffusers passes on only those keys of a configuration that the signature spells out.
        super().__init__(
            patch_size, num_attention_heads, attention_head_dim, in_channels, out_channels, text_dim, freq_dim, ffn_dim,
            num_layers, cross_attn_norm, qk_norm, eps, image_dim, added_kv_proj_dim, rope_max_seq_len,
        )  # fmt: skip
        width = self.patch_embedding.out_channels
        self.add_conv_in = nn.Conv3d(add_cond_in_dim, width, PATCH, PATCH)
        self.add_proj = nn.Linear(width, width)
        self.attn_conv_in = nn.Conv3d(attn_cond_in_dim, width, PATCH, PATCH)

    def pose_tokens(self, pose_latent: Tensor) -> Tensor:
        return self.add_proj(_tokens(self.add_conv_in, pose_latent))

    def reference_tokens(self, reference_latent: Tensor) -> Tensor:
        return _tokens(self.attn_conv_in, reference_latent)

    def rope_with_reference(self, latent: Tensor) -> Rope:
        """The photo's tokens follow the video's, and lie beside its grid."""
        rows, columns = latent.shape[3] // PATCH[1], latent.shape[4] // PATCH[2]
        time, top, left = (
            _REFERENCE_FRAME * self.config.shift_f,
            rows * self.config.shift_h,
            columns * self.config.shift_w,
        )
        grid = (time + 1, top + rows, left + columns)
        wider = torch.empty(1, 1, *(side * patch for side, patch in zip(grid, PATCH, strict=True)), device="meta")
        cos, sin = (
            torch.cat([of_video, table.unflatten(1, grid)[:, time, top:, left:].flatten(1, 2)], dim=1)
            for of_video, table in zip(self.rope(latent), self.rope(wider), strict=True)
        )
        return cos, sin


def _tokens(convolution: nn.Conv3d, latent: Tensor) -> Tensor:
    return convolution(latent.to(convolution.weight.dtype)).flatten(2).transpose(1, 2)
