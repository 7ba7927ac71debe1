"""Sends float32 matrix products on x86 CPUs to oneDNN.

PyTorch's default, MKL, reaches under half of an AMD CPU's rate. The precision is the same.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

# Packing, which speeds up small batches, keeps a second copy of the weights.
_LARGEST_PACKED_MODEL = 4 * 2**30


class OneDnnLinear(nn.Linear):
    pack = False
    packed: Tensor | None = None

    def forward(self, input: Tensor, then: tuple[str, str] = ("none", "")) -> Tensor:
        """`then` names an activation, and its variant, for the same kernel to apply."""
        if self.pack and self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), None)
        weight = self.weight if self.packed is None else self.packed
        output: Tensor = torch.ops.mkldnn._linear_pointwise(input, weight, self.bias, then[0], [], then[1])
        return output


def linear_then_gelu(layer: nn.Linear, states: Tensor) -> Tensor:
    """The layer, then transformers' `gelu_new`, in one or two kernels instead of nine."""
    if isinstance(layer, OneDnnLinear):
        output: Tensor = layer(states, ("gelu", "tanh"))
        return output
    return nn.functional.gelu(layer(states), approximate="tanh")


def speed_up_linears(model: nn.Module) -> None:
    """Changes the model's linear layers in place, where that helps."""
    model.requires_grad_(False)
    layers = [
        layer
        for layer in model.modules()
        if type(layer) is nn.Linear and layer.weight.dtype == torch.float32 and layer.weight.is_cpu
    ]
    if layers and _has_one_dnn():
        pack = sum(layer.weight.nbytes for layer in layers) <= _LARGEST_PACKED_MODEL
        for layer in layers:
            layer.__class__ = OneDnnLinear
            vars(layer)["pack"] = pack


def _has_one_dnn() -> bool:
    """The operators are private to PyTorch, so they are tried before they are trusted."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    try:
        layer = torch.nn.utils.skip_init(OneDnnLinear, 3, 3, bias=False).requires_grad_(False)  # type: ignore[no-untyped-call]
        layer.weight.copy_(torch.arange(9.0).view(3, 3))
        layer.pack = True
        return torch.equal(layer(torch.eye(3)), layer.weight.T)
    except (AttributeError, RuntimeError):
        return False
