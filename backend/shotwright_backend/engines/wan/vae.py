"""Runs Wan's causal VAE on a few frames at a time, so a video is encoded as it comes and shown as it is decoded.

The layers are diffusers'. Its own loop takes and gives whole videos, and copies each layer's input to pad it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import torch
from diffusers import AutoencoderKLWan
from diffusers.models.autoencoders.autoencoder_kl_wan import WanResample, WanResidualBlock, WanRMS_norm
from torch import Tensor, nn
from torch.nn import functional

_LONGEST_MEMORY = 4  # frames: that of a block with two convolutions


class Vae:
    """A video's chunks are its first frame, and then four at a time: [B,3,1 or 4,H,W], in -1..1."""

    def __init__(self, network: AutoencoderKLWan, dtype: torch.dtype, device: torch.device, compiled: bool) -> None:
        network.to(device)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d):
                order = torch.channels_last if layer.weight.ndim == 4 else torch.channels_last_3d
                layer.to(dtype, memory_format=order)  # type: ignore[call-overload]
            elif isinstance(layer, WanRMS_norm):
                layer.to(dtype)
        self._encoder = [*_layers(network.encoder, network.encoder.down_blocks, []), network.quant_conv]
        rising = [layer for block in network.decoder.up_blocks for layer in (*block.resnets, *(block.upsamplers or ()))]
        self._decoder = [network.post_quant_conv, *_layers(network.decoder, [], rising)]
        self._dtype, self._activate = dtype, torch.compile(_activate, dynamic=True) if compiled else _activate
        self._mean, self._deviation = (
            torch.tensor(values, device=device).view(1, -1, 1, 1, 1)
            for values in (network.config.latents_mean, network.config.latents_std)
        )

    def encode(self, chunks: Iterable[Tensor]) -> Tensor:
        """Normalised latents, [B,16,n+1,H/8,W/8]."""
        runs: dict[int, _Run] = defaultdict(lambda: _Run(self._activate))  # Side by side, they would need more room.
        moments = [
            torch.cat(
                [runs[at].through(self._encoder, video.to(self._dtype)) for at, video in enumerate(chunk.split(1))]
            )
            for chunk in chunks
        ]
        return self._latents(moments)

    def encode_before_grey(self, first: Tensor, frames: int) -> Tensor:
        """Once a layer has forgotten the first frame, it gives the same for every chunk, and need not be run again."""
        run, layers = _Run(self._activate), list(self._encoder)
        moments = [run.through(layers, first.to(self._dtype))]
        steady, seen = torch.zeros_like(first, dtype=self._dtype).expand(-1, -1, 4, -1, -1), 0
        for _ in range(frames // 4):
            output = run.through(layers[:1], steady)
            moments.append(run.through(layers[1:], output))
            if seen >= _LONGEST_MEMORY:
                layers, steady, seen = layers[1:], output, 0
            seen += steady.shape[2]
        return self._latents(moments)

    def decode(self, latents: Tensor) -> Iterator[Tensor]:
        run = _Run(self._activate)
        for latent in (latents * self._deviation + self._mean).to(self._dtype).split(1, dim=2):
            yield run.through(self._decoder, latent).float().clamp_(-1, 1)

    def _latents(self, moments: list[Tensor]) -> Tensor:
        means = torch.cat(moments, dim=2)[:, : self._mean.shape[1]]
        return ((means - self._mean) / self._deviation).contiguous()


def _layers(coder: nn.Module, falling: Iterable[nn.Module], rising: Iterable[nn.Module]) -> list[nn.Module]:
    part = coder.get_submodule
    middle = map(part, ("mid_block.resnets.0", "mid_block.attentions.0", "mid_block.resnets.1"))
    return [part("conv_in"), *falling, *middle, *rising, part("norm_out"), part("conv_out")]


def _activate(pixels: Tensor, gain: Tensor) -> Tensor:
    """[N,C]: RMS norm, then SiLU."""
    wide = pixels.float()
    scale = wide.square().mean(dim=1, keepdim=True).clamp_min(1e-24).rsqrt()
    return functional.silu(wide * scale * gain).type_as(pixels)


class _Run:
    """One video's way through the layers, each of which remembers the last frames that it saw."""

    def __init__(self, activate: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._activate = activate
        self._past: dict[nn.Module, Tensor] = {}
        self._started: set[nn.Module] = set()

    def through(self, layers: Iterable[nn.Module], video: Tensor) -> Tensor:
        for layer in layers:
            video = self._apply(layer, video.contiguous(memory_format=torch.channels_last_3d))
        return video

    def _apply(self, layer: nn.Module, video: Tensor) -> Tensor:
        if isinstance(layer, nn.Conv3d):
            return self._convolve(layer, video)
        if isinstance(layer, WanRMS_norm):
            pixels = video.movedim(1, -1)
            return self._activate(pixels.flatten(0, -2), layer.gamma.flatten()).view(pixels.shape).movedim(-1, 1)
        if isinstance(layer, WanResidualBlock):
            change = self.through((layer.norm1, layer.conv1, layer.norm2, layer.conv2), video)
            return change.add_(self._apply(layer.conv_shortcut, video))
        return self._resample(layer, video) if isinstance(layer, WanResample) else layer(video)

    def _convolve(self, layer: nn.Conv3d, video: Tensor) -> Tensor:
        frames, height, width = layer.kernel_size
        if remembered := frames - layer.stride[0]:
            if layer not in self._past:
                self._past[layer] = torch.zeros_like(video[:, :, :1]).expand(-1, -1, remembered, -1, -1)
            # Joined as they lie in memory, with the channels last, this is a plain copy.
            video = torch.cat([self._past[layer].movedim(1, -1), video.movedim(1, -1)], dim=1).movedim(-1, 1)
            self._past[layer] = video[:, :, -remembered:].clone()
        given = video, layer.weight, layer.bias
        if video.is_cpu and video.dtype == torch.float32 and torch.backends.mkldnn.is_available():
            # For so few frames PyTorch would choose its own convolution, which is many times slower.
            return torch.mkldnn_convolution(*given, (0, height // 2, width // 2), layer.stride, layer.dilation, 1)
        return functional.conv3d(*given, layer.stride, (0, height // 2, width // 2))

    def _resample(self, layer: WanResample, video: Tensor) -> Tensor:
        """The first frame is neither doubled nor merged in time."""
        is_first = layer not in self._started
        self._started.add(layer)
        if layer.mode == "upsample3d" and not is_first:
            video = self._convolve(layer.time_conv, video).unflatten(1, (2, -1)).permute(0, 3, 1, 4, 5, 2)
            video = video.flatten(1, 2).movedim(-1, 1)
        (prepare, convolve), frames = layer.resample, video.transpose(1, 2).flatten(0, 1)
        frames = functional.interpolate(frames, scale_factor=2) if "up" in layer.mode else prepare(frames)
        video = convolve(frames).unflatten(0, (len(video), -1)).transpose(1, 2)
        if layer.mode == "downsample3d" and is_first:
            self._past[layer.time_conv] = video
        elif layer.mode == "downsample3d":
            video = self._convolve(layer.time_conv, video)
        return video
