"""Wan's forward pass with the controller's residuals, split into what is done once a job and once a step."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from diffusers import WanTransformer3DModel
from diffusers.models.attention_dispatch import dispatch_attention_fn
from diffusers.models.transformers.transformer_wan import WanAttention
from torch import Tensor
from torch.nn import functional

from .controller import IMAGE_MASK_CHANNELS, PATCH, Hints, PCDController, Rope

KeysAndValues = tuple[Tensor, Tensor]
Context = tuple[KeysAndValues, ...]  # of the text, and of the image if the backbone takes one


class Prompt(NamedTuple):
    """What one guidance pass is told."""

    text: Tensor  # [B,512,D]
    image: Tensor | None = None  # [B,257,D], from CLIP
    reference: Tensor | None = None  # [B,16,1,H,W]: the photo's latent, for RealisDance


class CameraControl(NamedTuple):
    render_latent: Tensor  # [B,16,F,H,W]
    hole_mask: Tensor  # [B,1,4F-3,8H,8W]
    rays: Tensor  # [B,6,4F-3,8H,8W]


class _Pass(NamedTuple):
    contexts: list[Context]  # for each block
    reference_tokens: Tensor | None


class Job(NamedTuple):
    """Everything that stays the same from step to step."""

    image_condition: Tensor  # [B,20,F,H,W]; with no channels for a text-to-video backbone
    passes: list[_Pass]
    hints: Hints | None
    pose_tokens: Tensor | None
    rope: Rope


class Denoiser:
    def __init__(self, backbone: WanTransformer3DModel, controller: PCDController | None) -> None:
        self.backbone, self.controller = backbone, controller
        self.dtype = backbone.patch_embedding.weight.dtype
        for block in backbone.blocks:
            block.attn2.set_processor(_PreparedCrossAttention())

    def prepare(
        self,
        prompts: Sequence[Prompt],
        image_condition: Tensor,
        camera: CameraControl | None,
        pose: Tensor | None = None,
    ) -> Job:
        """`pose` is the body's latent and then the hands', for RealisDance."""
        backbone, hints = self.backbone, None
        if camera and self.controller:
            image_mask = image_condition[:, :IMAGE_MASK_CHANNELS]
            image_mask = functional.pad(image_mask, (0, 0, 0, 0, 0, 0, 0, IMAGE_MASK_CHANNELS - image_mask.shape[1]))
            hints = self.controller.prepare(image_mask, *camera)
        of_image = cache(self._image_context)  # Tensors hash by identity, and the passes mostly share one image.
        passes = [self._prepare_pass(each, None if each.image is None else of_image(each.image)) for each in prompts]
        if pose is None:
            return Job(image_condition, passes, hints, None, backbone.rope(image_condition))
        return Job(image_condition, passes, hints, backbone.pose_tokens(pose), backbone.rope_with_reference(pose))

    def _image_context(self, embeds: Tensor) -> list[KeysAndValues]:
        image = self.backbone.condition_embedder.image_embedder(embeds.to(self.dtype))
        attentions = [block.attn2 for block in self.backbone.blocks]
        return [(each.norm_added_k(each.add_k_proj(image)), each.add_v_proj(image)) for each in attentions]

    def _prepare_pass(self, prompt: Prompt, image_context: list[KeysAndValues] | None) -> _Pass:
        text = self.backbone.condition_embedder.text_embedder(prompt.text.to(self.dtype))
        attentions = [block.attn2 for block in self.backbone.blocks]
        text_context = [(each.norm_k(each.to_k(text)), each.to_v(text)) for each in attentions]
        sources = [text_context] if image_context is None else [text_context, image_context]
        reference = None if prompt.reference is None else self.backbone.reference_tokens(prompt.reference)
        return _Pass(list(zip(*sources, strict=True)), reference)

    def __call__(self, job: Job, latents: Tensor, timestep: Tensor, control_strength: float) -> list[Tensor]:
        """The float32 velocity under each prompt. The controller sees no text, so it runs once for them all."""
        backbone, controller, embedder = self.backbone, self.controller, self.backbone.condition_embedder
        time = embedder.time_embedder(embedder.timesteps_proj(timestep)).to(self.dtype)
        modulation = embedder.time_proj(functional.silu(time)).unflatten(1, (6, -1))
        control = controller(latents, time, job.hints) if controller and job.hints and control_strength else []
        patches = backbone.patch_embedding(torch.cat([latents, job.image_condition], 1).to(self.dtype))
        video = patches.flatten(2).transpose(1, 2).contiguous()
        if job.pose_tokens is not None:
            video += job.pose_tokens

        velocities, of_video = [], slice(video.shape[1])
        for contexts, reference in job.passes:
            tokens = video if reference is None else torch.cat([video, reference], 1)
            for at, (block, context) in enumerate(zip(backbone.blocks, contexts, strict=True)):
                tokens = block(tokens, context, modulation, job.rope)
                if controller and at < len(control):
                    tokens[:, of_video].add_(controller.residual(at, control[at]), alpha=control_strength)
            velocities.append(self._to_video(tokens[:, of_video], time, patches.shape[2:]))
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
        from_text, *from_image = (
            dispatch_attention_fn(query, heads(keys), heads(values), backend=self._attention_backend)
            for keys, values in context
        )
        return attention.to_out[0](sum(from_image, from_text).flatten(2))
