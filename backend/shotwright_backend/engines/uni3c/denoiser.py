"""Wan's forward pass with the controller's residuals, split into what is done once a job and once a step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from diffusers import WanTransformer3DModel
from diffusers.models.attention_dispatch import dispatch_attention_fn
from diffusers.models.transformers.transformer_wan import WanAttention
from torch import Tensor
from torch.nn import functional

from .controller import IMAGE_MASK_CHANNELS, PATCH, Hints, PCDController, Rope

KeysAndValues = tuple[Tensor, Tensor]
Context = tuple[KeysAndValues, KeysAndValues]  # of the text, and of the image


class Job(NamedTuple):
    """Everything that stays the same from step to step."""

    image_condition: Tensor  # [B,20,F,H,W]
    contexts: list[list[Context]]  # for each prompt, for each block
    hints: Hints
    rope: Rope


class Denoiser:
    def __init__(self, backbone: WanTransformer3DModel, controller: PCDController) -> None:
        self.backbone, self.controller = backbone, controller
        self.dtype = backbone.patch_embedding.weight.dtype
        for block in backbone.blocks:
            block.attn2.set_processor(_PreparedCrossAttention())

    def prepare(
        self,
        prompts: Sequence[Tensor],
        image_embeds: Tensor,
        image_condition: Tensor,
        render_latent: Tensor,
        hole_mask: Tensor,
        rays: Tensor,
    ) -> Job:
        embedder, attentions = self.backbone.condition_embedder, [block.attn2 for block in self.backbone.blocks]
        image = embedder.image_embedder(image_embeds.to(self.dtype))
        of_image = [(each.norm_added_k(each.add_k_proj(image)), each.add_v_proj(image)) for each in attentions]
        contexts = []
        for prompt in prompts:
            text = embedder.text_embedder(prompt.to(self.dtype))
            of_text = [(each.norm_k(each.to_k(text)), each.to_v(text)) for each in attentions]
            contexts.append(list(zip(of_text, of_image, strict=True)))
        hints = self.controller.prepare(image_condition[:, :IMAGE_MASK_CHANNELS], render_latent, hole_mask, rays)
        return Job(image_condition, contexts, hints, self.backbone.rope(render_latent))

    def __call__(self, job: Job, latents: Tensor, timestep: Tensor, control_strength: float) -> list[Tensor]:
        """The float32 velocity under each prompt. The controller sees no text, so it runs once for them all."""
        backbone, embedder = self.backbone, self.backbone.condition_embedder
        time = embedder.time_embedder(embedder.timesteps_proj(timestep)).to(self.dtype)
        modulation = embedder.time_proj(functional.silu(time)).unflatten(1, (6, -1))
        control = self.controller(latents, time, job.hints) if control_strength else []
        patches = backbone.patch_embedding(torch.cat([latents, job.image_condition], 1).to(self.dtype))
        first_tokens = patches.flatten(2).transpose(1, 2).contiguous()

        velocities = []
        for contexts in job.contexts:
            tokens = first_tokens
            for at, (block, context) in enumerate(zip(backbone.blocks, contexts, strict=True)):
                tokens = block(tokens, context, modulation, job.rope)
                if at < len(control):
                    tokens = torch.add(tokens, self.controller.residual(at, control[at]), alpha=control_strength)
            velocities.append(self._to_video(tokens, time, patches.shape[2:]))
        return velocities

    def _to_video(self, tokens: Tensor, time: Tensor, grid: torch.Size) -> Tensor:
        shift, scale = (self.backbone.scale_shift_table + time[:, None]).chunk(2, dim=1)
        normed = (self.backbone.norm_out(tokens.float()) * (1 + scale) + shift).to(self.dtype)
        cells = self.backbone.proj_out(normed).view(len(tokens), *grid, *PATCH, -1)  # [B, f,h,w, 1,2,2, C]
        return cells.permute(0, 7, 1, 4, 2, 5, 3, 6).flatten(6, 7).flatten(4, 5).flatten(2, 3).float()


class _PreparedCrossAttention:
    """Wan's cross-attention, given keys and values where it expects the text."""

    _attention_backend = None  # diffusers' set_attention_backend writes here.

    def __call__(self, attention: WanAttention, tokens: Tensor, context: Context, *unused: Any) -> Tensor:
        def heads(values: Tensor) -> Tensor:
            return values.unflatten(2, (attention.heads, -1))

        query = heads(attention.norm_q(attention.to_q(tokens)))
        from_text, from_image = (
            dispatch_attention_fn(query, heads(keys), heads(values), backend=self._attention_backend)
            for keys, values in context
        )
        return attention.to_out[0]((from_text + from_image).flatten(2))
