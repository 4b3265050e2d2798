"""Wan's forward pass with the controller's residuals, split into what is done once a job and once a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor
from torch.nn import functional

from shotwright_protocol.quality import Step

from . import memory
from .attention import Context, Positions, PreparedCrossAttention, SelfAttention, quickest_kernels
from .controller import PCDController, image_mask_of
from .latents import from_patches, last_layer, to_patches
from .ranks import Layout
from .shelf import Shelf

_VARIANTS = 64  # A server meets several precisions, sizes and backbones. Past PyTorch's 8, it would stop compiling.


class Prompt(NamedTuple):
    """What one guidance pass is told."""

    text: Tensor  # [B,512,D]
    image: Tensor | None = None  # [B,257,D], from CLIP
    reference: Tensor | None = None  # [B,16,1,H,W]: the photo's latent, for RealisDance


class CameraControl(NamedTuple):
    render_latent: Tensor  # [B,16,F,H,W]
    hole_mask: Tensor  # [B,1,4F-3,8H,8W]
    rays: Tensor  # [B,6,4F-3,8H,8W]


class Controls(NamedTuple):
    """What a shot's conditions come to, whatever the prompt and the seed."""

    image_condition: Tensor  # [B,20,F,H,W]; with no channels for a text-to-video backbone
    hints: Tensor | None = None  # from `Denoiser.hints`
    pose: Tensor | None = None  # the body's latent and then the hands', for RealisDance
    box_tokens: Tensor | None = None  # [B,N,width], added to the video's. This and the rest are for MotionCanvas.
    track_tokens: Tensor | None = None  # [B,n,width], which follow the video's
    track_anchors: Tensor | None = None  # [n]: for each of those, the video token whose place in RoPE it shares


@dataclass
class _Pass:
    number: int
    contexts: list[Context]  # for each block
    extra_tokens: Tensor | None  # They follow the video's through the blocks.
    added: Tensor | None = None  # by all the blocks, at the last step that ran them


class Job(NamedTuple):
    """Everything that stays the same from step to step, for the tokens and the passes that this rank has."""

    own: slice
    condition_patches: Tensor
    added_tokens: Tensor | None
    positions: Positions
    hints: tuple[Tensor, Positions] | None
    passes: list[_Pass]
    pass_count: int
    reuses: bool


class Denoiser:
    def __init__(
        self, backbone: WanTransformer3DModel, blocks: Shelf, controller: PCDController | None, layout: Layout
    ) -> None:
        self.backbone, self.blocks, self.controller, self._layout = backbone, blocks, controller, layout
        self.dtype, self.device = backbone.patch_embedding.weight.dtype, backbone.patch_embedding.weight.device
        self._control_blocks = controller and Shelf(self.device, controller.controlnet.controlnet_blocks)
        for block in backbone.blocks:
            block.attn1.set_processor(SelfAttention())
            block.attn2.set_processor(PreparedCrossAttention())

    def compile(self) -> None:
        """A network's blocks are all alike, so one compilation serves them all."""
        torch._dynamo.config.recompile_limit = _VARIANTS
        for block in (
            *self.backbone.blocks,
            *(self.controller.controlnet.controlnet_blocks if self.controller else ()),
        ):
            block.compile()

    def make_room(self, tokens: int, passes: int) -> memory.Plan:
        shelves = [self.blocks, self._control_blocks] if self._control_blocks else [self.blocks]
        room = memory.free_bytes(self.device)
        if self.device.type == "cuda":
            room += sum(shelf.resident * shelf.block_bytes for shelf in shelves)
        room -= memory.working_bytes(tokens, passes, self.backbone.patch_embedding.out_channels, self.dtype.itemsize)
        sizes = [(len(shelf), shelf.block_bytes) for shelf in shelves]
        plan = memory.plan_blocks(room, sizes[0], sizes[1] if self._control_blocks else (0, 0))
        for shelf, count in zip(shelves, plan, strict=False):
            shelf.keep(count)
        return plan

    def hints(self, image_condition: Tensor, camera: CameraControl) -> Tensor:
        assert self.controller
        return self.controller.prepare(image_mask_of(image_condition), *camera)

    def prepare(self, prompts: Sequence[Prompt], controls: Controls, steps: Sequence[Step] = ()) -> Job:
        backbone, (image_condition, hints, pose, added, tracks, anchors) = self.backbone, controls
        ranks, numbers = self._layout.split(len(prompts), always_guided=all(step.guided for step in steps))
        patches = to_patches(image_condition)
        count, own = patches.shape[1], ranks.share(patches.shape[1])
        passes = [_Pass(number, [], None) for number in numbers]
        self._add_contexts(passes, prompts)
        rope, extras = backbone.rope(image_condition), None
        if pose is not None:
            added, rope = backbone.pose_tokens(pose), backbone.rope_with_reference(pose)
            extras = [backbone.reference_tokens(prompts[number].reference) for number in numbers]
            anchors = torch.arange(count, rope[0].shape[1], device=self.device)
        elif tracks is not None:
            extras = [tracks] * len(passes)
        if extras and anchors is not None:
            own_extras = ranks.share(len(anchors))
            places = torch.cat([torch.arange(count, device=self.device)[own], anchors[own_extras]])
            positions = Positions.of(rope, places, ranks.shard(count, len(anchors)))
            for each, tokens in zip(passes, extras, strict=True):
                each.extra_tokens = tokens[:, own_extras]
        else:
            positions = Positions.of(rope, own, ranks.shard(count))
        added = None if added is None else added[:, own].contiguous()
        steering = None
        if self.controller and hints is not None:
            steering = hints[:, own], Positions.of(self.controller.rope(image_condition), own, ranks.shard(count))
        reuses = any(step.reused for step in steps)
        return Job(own, patches[:, own], added, positions, steering, passes, len(prompts), reuses)

    def _add_contexts(self, passes: list[_Pass], prompts: Sequence[Prompt]) -> None:
        embedder, own = self.backbone.condition_embedder, [prompts[each.number] for each in passes]
        texts = [embedder.text_embedder(prompt.text.to(self.dtype)) for prompt in own]
        # Tensors hash by identity, and the passes mostly share one image.
        given = {prompt.image for prompt in own if prompt.image is not None}
        images = {image: embedder.image_embedder(image.to(self.dtype)) for image in given}
        for block in self.blocks:
            part = block.get_submodule("attn2").get_submodule
            of_images = {
                image: (part("norm_added_k")(part("add_k_proj")(embeds)), part("add_v_proj")(embeds))
                for image, embeds in images.items()
            }
            for each, prompt, text in zip(passes, own, texts, strict=True):
                of_text = part("norm_k")(part("to_k")(text)), part("to_v")(text)
                each.contexts.append((of_text,) if prompt.image is None else (of_text, of_images[prompt.image]))

    def __call__(self, job: Job, latents: Tensor, timestep: Tensor, step: Step) -> list[Tensor]:
        """The float32 velocity under each prompt, or with no guidance under the first alone."""
        backbone, embedder = self.backbone, self.backbone.condition_embedder
        time = embedder.time_embedder(embedder.timesteps_proj(timestep)).to(self.dtype)
        whole = to_patches(latents)
        patches, weight, bias = whole[:, job.own], backbone.patch_embedding.weight, backbone.patch_embedding.bias
        video = functional.linear(
            torch.cat([patches, job.condition_patches], 2).to(self.dtype), weight.flatten(1), bias
        )
        if job.added_tokens is not None:
            video += job.added_tokens

        passes = [each for each in job.passes if step.guided or each.number == 0]
        if step.reused:
            outputs = [video + each.added for each in passes]  # type: ignore[operator]
        else:
            with quickest_kernels(self.device):
                outputs = self._run_blocks(job, passes, video, patches, time, step.control_strength)
            for each, output in zip(passes if job.reuses else (), outputs, strict=False):
                each.added = output - video

        cells = whole.new_zeros(job.pass_count if step.guided else 1, *whole.shape)
        for each, output in zip(passes, outputs, strict=True):
            cells[each.number, :, job.own] = last_layer(backbone, output, time)
        self._layout.add_up(cells)
        return [from_patches(each, latents.shape[2:]) for each in cells]

    def _run_blocks(
        self, job: Job, passes: list[_Pass], video: Tensor, patches: Tensor, time: Tensor, strength: float
    ) -> list[Tensor]:
        """The passes take each block together, so it is fetched once. The controller sees no text, and runs once."""
        controller, control, of_video = self.controller, [], slice(video.shape[1])
        if controller and self._control_blocks and job.hints and strength:
            control = controller(self._control_blocks, patches, time, *job.hints)
        modulation = self.backbone.condition_embedder.time_proj(functional.silu(time)).unflatten(1, (6, -1))
        states = [video if each.extra_tokens is None else torch.cat([video, each.extra_tokens], 1) for each in passes]
        for at, block in enumerate(self.blocks):
            for number, each in enumerate(passes):
                states[number] = block(states[number], each.contexts[at], modulation, job.positions)
            if controller and control:
                residual = controller.residual(at, control.pop(0))
                for tokens in states:
                    tokens[:, of_video].add_(residual, alpha=strength)
        return [tokens[:, of_video] for tokens in states]
