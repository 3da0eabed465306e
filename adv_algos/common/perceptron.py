"""Runs a small multilayer perceptron forward and backward without autograd, whose bookkeeping costs a third."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from adv_envs._support.arrays import FloatArray
from adv_envs._support.jit import kernel


class Perceptron:
    """A view of linear layers, with either ReLU or tanh between them. It shares their weights.

    Args:
        modules: The layers and activations in turn, for which `supports` holds.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self._layers = [module for module in modules if isinstance(module, nn.Linear)]
        self._weights = [(layer.weight.data.T, layer.bias.data.numpy()) for layer in self._layers]
        self._has_relu = any(isinstance(module, nn.ReLU) for module in modules)
        self._inputs: list[torch.Tensor] = []

    @staticmethod
    def supports(modules: Sequence[nn.Module]) -> bool:
        """Return whether the modules are plain linear layers and one known activation in turn, with no hooks."""
        return (
            len(modules) % 2 == 1
            and all(type(layer) is nn.Linear and layer.bias is not None for layer in modules[::2])
            and {type(activation) for activation in modules[1::2]} in ({nn.ReLU}, {nn.Tanh}, set())
            and not any(part._forward_hooks or part._forward_pre_hooks or part._backward_hooks for part in modules)
        )

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """Map inputs, shape (n, n_inputs), to outputs, and keep what `backward` needs."""
        self._inputs = []
        for weight, bias in self._weights:
            self._inputs.append(values)
            is_hidden = len(self._inputs) < len(self._weights)
            values = torch.mm(values, weight)
            _add_bias(values.numpy(), bias, np.float32(0 if is_hidden and self._has_relu else -np.inf))
            if is_hidden and not self._has_relu:
                values.tanh_()
        return values

    def backward(self, grad: torch.Tensor) -> None:
        """Overwrite each parameter's `grad`, which must exist, from the gradient of the last `forward`'s outputs."""
        outputs = None
        for layer in reversed(self._layers):
            assert layer.bias.grad is not None
            if outputs is None:
                torch.sum(grad, 0, out=layer.bias.grad)
            else:
                _through_activation(grad.numpy(), outputs.numpy(), self._has_relu, layer.bias.grad.numpy())
            outputs = self._inputs.pop()  # Those of the layer before this one.
            torch.mm(grad.T, outputs, out=layer.weight.grad)
            if self._inputs:
                grad = torch.mm(grad, layer.weight.data)


@kernel
def _add_bias(values: FloatArray, bias: FloatArray, least: np.float32) -> None:
    """Add the bias to each row, and raise what is below `least` to it. NaN stays."""
    for row in range(np.uintp(len(values))):
        for column in range(np.uintp(len(bias))):
            value = values[row, column] + bias[column]
            values[row, column] = least if value < least else value


@kernel
def _through_activation(grad: FloatArray, outputs: FloatArray, is_relu: bool, column_sums: FloatArray) -> None:
    """Turn the gradient of an activation's outputs into that of its inputs, in place, and sum it over the rows."""
    column_sums[:] = 0
    for row in range(np.uintp(len(grad))):
        for column in range(np.uintp(len(column_sums))):
            output = outputs[row, column]
            value = grad[row, column] * (np.float32(output > 0) if is_relu else np.float32(1) - output * output)
            grad[row, column] = value
            column_sums[column] += value
