"""Low-rank adapters (LoRA), through which a frozen backbone can learn to read new controls."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def add_adapters(module: nn.Module, rank: int) -> None:
    """Beside each of its linear layers. At first they change nothing."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            layer.adapter_down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)
            layer.adapter_up = nn.Parameter(torch.zeros(layer.out_features, rank))
            layer.register_forward_hook(_adapted)


def merged(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Those of a model with no adapters that does the same."""
    plain = {name: each for name, each in weights.items() if ".adapter_" not in name}
    for layer in (name.removesuffix("adapter_up") for name in weights if name.endswith(".adapter_up")):
        plain[f"{layer}weight"] = plain[f"{layer}weight"].addmm(
            weights[f"{layer}adapter_up"], weights[f"{layer}adapter_down"]
        )
    return plain


def _adapted(layer: nn.Module, given: tuple[Tensor], output: Tensor) -> Tensor:
    return output + functional.linear(functional.linear(given[0], layer.adapter_down), layer.adapter_up)  # type: ignore[arg-type]
