"""Runs a small multilayer perceptron forward and backward without autograd, whose bookkeeping costs a third."""

from collections.abc import Sequence

import torch
from torch import nn

# For each activation: how to apply it in place, and how to pass a gradient back through it, given its output.
_ACTIVATIONS = {
    nn.ReLU: (torch.relu_, lambda grad, output: torch.ops.aten.threshold_backward(grad, output, 0, grad_input=grad)),
    nn.Tanh: (torch.tanh_, lambda grad, output: torch.ops.aten.tanh_backward(grad, output, grad_input=grad)),
}


class Perceptron:
    """A view of linear layers with ReLU or tanh between them. It shares their weights.

    Args:
        modules: The layers and activations in turn, for which `supports` holds.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self._layers = [(module.weight, module.bias) for module in modules if isinstance(module, nn.Linear)]
        self._activations = [_ACTIVATIONS[type(module)] for module in modules[1::2]]
        self._inputs: list[torch.Tensor] = []

    @staticmethod
    def supports(modules: Sequence[nn.Module]) -> bool:
        """Return whether the modules are plain linear layers and known activations in turn, with no hooks."""
        return (
            len(modules) % 2 == 1
            and all(type(layer) is nn.Linear and layer.bias is not None for layer in modules[::2])
            and all(type(activation) in _ACTIVATIONS for activation in modules[1::2])
            and not any(part._forward_hooks or part._forward_pre_hooks or part._backward_hooks for part in modules)
        )

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """Map inputs, shape (n, n_inputs), to outputs, and keep what `backward` needs."""
        self._inputs = []
        for index, (weight, bias) in enumerate(self._layers):
            if index:
                self._activations[index - 1][0](values)
            self._inputs.append(values)
            values = torch.mm(values, weight.data.T).add_(bias.data)
        return values

    def backward(self, grad: torch.Tensor) -> None:
        """Overwrite each parameter's `grad`, which must exist, from the gradient of the last `forward`'s outputs."""
        for index, (weight, bias) in reversed(list(enumerate(self._layers))):
            inputs = self._inputs.pop()
            torch.mm(grad.T, inputs, out=weight.grad)
            torch.sum(grad, 0, out=bias.grad)
            if index:
                grad = self._activations[index - 1][1](torch.mm(grad, weight.data), inputs)
