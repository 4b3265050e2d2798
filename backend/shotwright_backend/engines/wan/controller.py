"""PCDController (Uni3C, section 4.1). Modules carry the names that the published checkpoint gives them."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from diffusers.models.normalization import FP32LayerNorm
from diffusers.models.transformers.transformer_wan import WanAttention, WanRotaryPosEmbed
from torch import Tensor, nn
from torch.nn import functional

from .attention import Positions, SelfAttention
from .latents import IMAGE_MASK_CHANNELS, LATENT_CHANNELS, PATCH


@dataclass(frozen=True)
class ControllerConfig:
    """`controlnet_cfg` of the checkpoint's config.json."""

    conv_out_dim: int  # the backbone's width
    time_embed_dim: int
    dim: int
    ffn_dim: int
    num_heads: int
    num_layers: int
    add_channels: int
    mid_channels: int


def image_mask_of(image_condition: Tensor) -> Tensor:
    """Zeros for a text-to-video backbone, whose condition has no channels."""
    mask = image_condition[:, :IMAGE_MASK_CHANNELS]
    return nn.functional.pad(mask, (0, 0, 0, 0, 0, 0, 0, IMAGE_MASK_CHANNELS - mask.shape[1]))


class PCDController(nn.Module):
    def __init__(self, config: ControllerConfig) -> None:
        super().__init__()
        self.config = config
        channels = 2 * LATENT_CHANNELS + IMAGE_MASK_CHANNELS
        self.controlnet_patch_embedding = nn.Conv3d(channels, config.conv_out_dim, PATCH, PATCH)
        self.controlnet_mask_embedding = _MaskAndRayEncoder(config)
        self.controlnet = _Trunk(config)
        self.rope = WanRotaryPosEmbed(config.dim // config.num_heads, PATCH, max_seq_len=1024)

    def set_precision(self, dtype: torch.dtype) -> "PCDController":
        """What the authors run under autocast is cast once. The input branches and LayerNorms stay float32."""
        for part in (self.controlnet.controlnet_blocks, self.controlnet.proj_out):
            for module in part.modules():
                if isinstance(module, nn.Linear | nn.RMSNorm):
                    module.to(dtype)
        return self

    def fits(self, width: int, depth: int) -> bool:
        """Whether it can steer a backbone of that size."""
        return {self.config.conv_out_dim, self.config.time_embed_dim} == {width} and self.config.num_layers <= depth

    def prepare(self, image_mask: Tensor, render_latent: Tensor, hole_mask: Tensor, rays: Tensor) -> Tensor:
        """Hints, [B,N,dim]. The way in is linear, so the conditions' share is worked out once."""
        patches = self.controlnet_patch_embedding
        of_conditions = patches.weight[:, LATENT_CHANNELS:]
        wide = functional.conv3d(torch.cat([image_mask, render_latent], 1), of_conditions, patches.bias, PATCH)
        wide += self.controlnet_mask_embedding(torch.cat([hole_mask, rays], 1))
        return self.controlnet.proj_in(wide.flatten(2).transpose(1, 2))

    def forward(
        self, blocks: Iterable[nn.Module], patches: Tensor, time_embedding: Tensor, hints: Tensor, positions: Positions
    ) -> list[Tensor]:
        """The state after each of its `blocks`, [B,N,dim]. They stay narrow until `residual` is asked for one."""
        kernel = self.controlnet.proj_in.weight @ self.controlnet_patch_embedding.weight[:, :LATENT_CHANNELS].flatten(1)
        state = (hints + functional.linear(patches, kernel)).to(time_embedding.dtype)
        time, states = functional.silu(time_embedding), []
        for block in blocks:
            state = block(state, time, positions)
            states.append(state)
        return states

    def residual(self, block: int, state: Tensor) -> Tensor:
        """What is added after that block of the backbone."""
        return self.controlnet.proj_out[block](state)


class _MaskAndRayEncoder(nn.Module):
    def __init__(self, config: ControllerConfig) -> None:
        super().__init__()
        to_latent_grid = nn.Conv3d(config.add_channels, config.mid_channels, (4, 8, 8), (4, 8, 8))
        norm = nn.GroupNorm(config.mid_channels // 8, config.mid_channels)
        self.mask_proj = nn.Sequential(to_latent_grid, norm, nn.SiLU())
        self.mask_zero_proj = nn.Conv3d(config.mid_channels, config.conv_out_dim, PATCH, PATCH)

    def forward(self, video: Tensor) -> Tensor:
        # As in the VAE, the first frame has a latent frame to itself.
        return self.mask_zero_proj(self.mask_proj(functional.pad(video, (0, 0, 0, 0, 3, 0))))


class _Trunk(nn.Module):
    def __init__(self, config: ControllerConfig) -> None:
        super().__init__()
        self.proj_in = nn.Linear(config.conv_out_dim, config.dim)
        self.controlnet_blocks = nn.ModuleList(_Block(config) for _ in range(config.num_layers))
        self.proj_out = nn.ModuleList(nn.Linear(config.dim, config.conv_out_dim) for _ in range(config.num_layers))


class _Block(nn.Module):
    def __init__(self, config: ControllerConfig) -> None:
        super().__init__()
        dim, heads = config.dim, config.num_heads
        self.norm1 = _TimedNorm(config)
        self.self_attn = WanAttention(dim, heads, dim // heads, eps=1e-6, processor=SelfAttention())
        self.norm2 = _TimedNorm(config)
        self.ffn = nn.Sequential(nn.Linear(dim, config.ffn_dim), nn.GELU("tanh"), nn.Linear(config.ffn_dim, dim))

    def forward(self, state: Tensor, time: Tensor, positions: Positions) -> Tensor:
        normed, gate = self.norm1(state, time)
        state = torch.addcmul(state, gate, self.self_attn(normed, None, None, positions))
        normed, gate = self.norm2(state, time)
        return torch.addcmul(state, gate, self.ffn(normed))


class _TimedNorm(nn.Module):
    def __init__(self, config: ControllerConfig) -> None:
        super().__init__()
        self.linear = nn.Linear(config.time_embed_dim, 3 * config.dim)
        self.norm = FP32LayerNorm(config.dim, eps=1e-5)

    def forward(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        shift, scale, gate = self.linear(time)[:, None].chunk(3, dim=-1)
        return torch.addcmul(shift, self.norm(state.float()), 1 + scale.float()).type_as(state), gate
