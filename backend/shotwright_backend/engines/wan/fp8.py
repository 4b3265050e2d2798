"""Linear layers in 8-bit floats, with a scale for each token and for each output."""

import torch
from torch import Tensor, nn

_FORMAT = torch.float8_e4m3fn
_LARGEST = torch.finfo(_FORMAT).max
# The text's and the image's keys are worked out once a job, so rounding them would gain nothing.
_EVERY_STEP = (
    "attn1.to_q",
    "attn1.to_k",
    "attn1.to_v",
    "attn1.to_out.0",
    "attn2.to_q",
    "attn2.to_out.0",
    "ffn.net.0.proj",
    "ffn.net.2",
)


def has_fp8(device: torch.device) -> bool:
    return device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 9)


def quantise_block(block: nn.Module) -> None:
    for name in _EVERY_STEP:
        block.set_submodule(name, Fp8Linear(block.get_submodule(name)))


class Fp8Linear(nn.Module):
    """The scales are applied outside the product, where the compiler fuses them into whatever comes next.

    So the product is cuBLAS's plain one, the same code runs on a CPU, and the weights are plain tensors to stream.
    """

    def __init__(self, linear: nn.Module) -> None:
        super().__init__()
        weight, scale = _quantised(linear.get_parameter("weight"))
        self.weight, self.scale = nn.Parameter(weight, False), nn.Parameter(scale[:, 0], False)
        self.one, self.bias = nn.Parameter(scale.new_ones(()), False), linear.get_parameter("bias")

    def forward(self, tokens: Tensor) -> Tensor:
        rows, scale = _quantised(tokens.flatten(0, -2))
        product = torch._scaled_mm(rows, self.weight.T, self.one, self.one, out_dtype=tokens.dtype, use_fast_accum=True)
        return (product * scale).mul_(self.scale).add_(self.bias).type_as(tokens).unflatten(0, tokens.shape[:-1])


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    scale = rows.abs().amax(dim=1, keepdim=True).float().clamp_min(1e-12) / _LARGEST
    return (rows / scale).to(_FORMAT), scale
