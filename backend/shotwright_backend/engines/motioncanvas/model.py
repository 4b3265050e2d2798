"""The paper's model (sections 3.3 and 3.4) on Wan: one more token for each track, and box maps added to the video's.

The engine loads a folder in diffusers' layout for Wan2.1 image-to-video (`tokenizer/`, `text_encoder/`, `vae/`,
`scheduler/`, and with an `image_dim` also `image_encoder/` and `image_processor/`), whose `transformer/` was written by
`MotionCanvasTransformer.save_pretrained`.
"""

from collections.abc import Iterator

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from shotwright_stage.conform import TRAINED_FRAMES, Size, model_frame_count
from shotwright_stage.tracks import Tracks

from ..wan.attention import Positions, SelfAttention
from ..wan.denoiser import Controls
from ..wan.latents import LATENT_CHANNELS, PATCH, from_patches, last_layer
from .signals import DCT_TERMS, TRACKS_SHOWN, choose_tracks, track_coefficients

_MOTION_GAIN = 4  # A track moves over a small part of the range that it may start in.


class MotionCanvasTransformer(WanTransformer3DModel):
    """`forward` is for training. For sampling, `Denoiser` runs the same weights.

    The last three arguments record what it was trained on, which the engine keeps to: up to `max_tracks` tracks, clips
    of `window_frames`, and `context_frames` of those given. That is 1, or for the auto-regressive variant 17: the
    paper's 16, and the frame that Wan's VAE codes by itself. Such a model also opens a shot, so it must see 1 as well.
    """

    @register_to_config
    def __init__(
        self,
        patch_size: tuple[int, ...] = PATCH,
        num_attention_heads: int = 12,
        attention_head_dim: int = 128,
        in_channels: int = 36,
        out_channels: int = 16,
        text_dim: int = 4096,
        freq_dim: int = 256,
        ffn_dim: int = 8960,
        num_layers: int = 30,
        cross_attn_norm: bool = True,
        qk_norm: str = "rms_norm_across_heads",
        eps: float = 1e-6,
        image_dim: int | None = None,
        added_kv_proj_dim: int | None = None,
        rope_max_seq_len: int = 1024,
        pos_embed_seq_len: int | None = None,
        dct_terms: int = DCT_TERMS,
        max_tracks: int = TRACKS_SHOWN,
        window_frames: int = TRAINED_FRAMES,
        context_frames: int = 1,
    ) -> None:
        # diffusers passes on only those keys of a configuration that the signature spells out.
        super().__init__(
            patch_size, num_attention_heads, attention_head_dim, in_channels, out_channels, text_dim, freq_dim, ffn_dim,
            num_layers, cross_attn_norm, qk_norm, eps, image_dim, added_kv_proj_dim, rope_max_seq_len,
            pos_embed_seq_len,
        )  # fmt: skip
        self.register_to_config(_use_default_values=[])  # diffusers takes whatever came by position to be a default.
        width = self.patch_embedding.out_channels
        self.box_embedding = nn.Conv3d(LATENT_CHANNELS, width, PATCH, PATCH, bias=False)
        self.track_embedding = nn.Sequential(nn.Linear(2 * dct_terms, width), nn.SiLU(), nn.Linear(width, width))
        # The tracks' bias is left: a token of zeros has no direction, and the blocks' norms would blow its gradient up.
        nn.init.zeros_(self.box_embedding.weight)
        nn.init.zeros_(self.track_embedding.get_parameter("2.weight"))
        for block in self.blocks:
            block.attn1.set_processor(SelfAttention())

    @classmethod
    def from_backbone(cls, backbone: WanTransformer3DModel, **config: int) -> "MotionCanvasTransformer":
        """A float32 copy, its additions at zero. With no tracks it gives what the backbone does, whatever the boxes.

        Tracks are at first blank tokens, which say nothing of their motion but take a share of the attention.
        """
        model = cls.from_config({**backbone.config, "_use_default_values": []}, **config)
        model.load_state_dict(model.state_dict() | backbone.state_dict())
        return model

    def box_tokens(self, box_latents: Tensor) -> Tensor:
        return self.box_embedding(box_latents.to(self.box_embedding.weight.dtype)).flatten(2).transpose(1, 2)

    def track_tokens(self, tracks: Tensor) -> Tensor:
        scaled = torch.cat([tracks[:, :, :1], _MOTION_GAIN * tracks[:, :, 1:]], 2)
        return self.track_embedding(scaled.flatten(2).to(self.box_embedding.weight.dtype))

    def track_anchors(self, tracks: Tensor, latents: Tensor) -> Tensor:
        """[B,N]: the video token in which each track starts. The track's own token has that place in RoPE."""
        rows, columns = latents.shape[3] // PATCH[1], latents.shape[4] // PATCH[2]
        x, y = ((tracks[:, :, 0].float() + 1) / 2).unbind(2)
        return (y * rows).long().clamp(0, rows - 1) * columns + (x * columns).long().clamp(0, columns - 1)

    def box_maps(self, tracks: Tracks, size: Size) -> Iterator[np.ndarray]:
        return tracks.box_maps(size)

    def controls(self, image_condition: Tensor, box_latents: Tensor, tracks: Tracks, size: Size) -> Controls:
        """For `Denoiser`, what `forward` works out from one sample's tracks and boxes."""
        held = np.minimum(np.arange(model_frame_count(len(tracks.positions))), len(tracks.positions) - 1)
        paths = tracks.positions[held][:, choose_tracks(tracks, self.config.max_tracks)]
        coefficients = track_coefficients(paths, size, self.config.dct_terms)[None].to(box_latents.device)
        return Controls(
            image_condition,
            box_tokens=self.box_tokens(box_latents),
            track_tokens=self.track_tokens(coefficients),
            track_anchors=self.track_anchors(coefficients, box_latents)[0],
        )

    def forward(
        self,
        hidden_states: Tensor,
        timestep: Tensor,
        encoder_hidden_states: Tensor,
        encoder_hidden_states_image: Tensor | None = None,
        tracks: Tensor | None = None,
        track_mask: Tensor | None = None,
        box_latents: Tensor | None = None,
    ) -> Tensor:
        """The velocity, [B,16,F,H,W]. As in Wan, and against the paper's sign, it is the noise less the video.

        The first four are Wan's: `hidden_states` is the noisy latents and then `signals.given_condition`, [B,36,F,H,W].
        `tracks` and `track_mask` are from `signals.batch_tracks`. `box_latents` are the VAE's of `signals.box_video`,
        which the engine always gives: a shot with no boxes has a black one.
        """
        tokens = self.patch_embedding(hidden_states).flatten(2).transpose(1, 2)
        (batch, count), positions = tokens.shape[:2], Positions.of(self.rope(hidden_states))
        if box_latents is not None:
            tokens = tokens + self.box_tokens(box_latents)
        if tracks is not None and tracks.shape[1]:
            tokens = torch.cat([tokens, self.track_tokens(tracks)], 1)
            of_video = torch.arange(count, device=tokens.device).expand(batch, -1)
            places = torch.cat([of_video, self.track_anchors(tracks, hidden_states)], 1)
            real = None if track_mask is None else nn.functional.pad(track_mask, (count, 0), value=True)[:, None, None]
            positions = Positions(positions.cos[0, places], positions.sin[0, places], None, real)

        time, modulation, context, image = self.condition_embedder(
            timestep, encoder_hidden_states, encoder_hidden_states_image
        )
        context = context if image is None else torch.cat([image, context], 1)
        given = context, modulation.unflatten(1, (6, -1)), positions
        recomputes = self.gradient_checkpointing and torch.is_grad_enabled()
        for block in self.blocks:
            tokens = self._gradient_checkpointing_func(block, tokens, *given) if recomputes else block(tokens, *given)
        return from_patches(last_layer(self, tokens[:, :count], time), hidden_states.shape[2:])
