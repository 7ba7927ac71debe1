"""The layers and optimisers that TestRank needs, in NumPy, since the base install has no torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[Any]

_WEIGHT_DECAY = 0.0005


class Parameter:
    def __init__(self, value: Array) -> None:
        self.value = value
        self.gradient = np.zeros_like(value)


class Layer:
    """`backward` follows a `forward`: it sets the parameters' gradients and returns the input's."""

    parameters: Sequence[Parameter] = ()

    def forward(self, x: Array, noise: np.random.Generator | None = None) -> Array:
        """`noise` drives dropout, and is None outside training."""
        raise NotImplementedError

    def backward(self, gradient: Array) -> Array:
        raise NotImplementedError


class Sequential(Layer):
    def __init__(self, *layers: Layer) -> None:
        self.layers = layers
        self.parameters = [parameter for layer in layers for parameter in layer.parameters]

    def forward(self, x: Array, noise: np.random.Generator | None = None) -> Array:
        for layer in self.layers:
            x = layer.forward(x, noise)
        return x

    def backward(self, gradient: Array) -> Array:
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient)
        return gradient


class Linear(Layer):
    """xW + b. Given a normalised adjacency matrix A it is a graph convolution, AxW + b."""

    adjacency: csr_array[Any] | None = None

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        glorot = np.sqrt(6 / (inputs + outputs))
        self.weight = Parameter(rng.uniform(-glorot, glorot, (inputs, outputs)))
        self.bias = Parameter(np.zeros(outputs))
        self.parameters = (self.weight, self.bias)

    def forward(self, x: Array, noise: np.random.Generator | None = None) -> Array:
        self._x = x
        mixed: Array = x @ self.weight.value.astype(x.dtype, copy=False)
        if self.adjacency is not None:
            mixed = self.adjacency @ mixed
        mixed += self.bias.value
        return mixed

    def backward(self, gradient: Array) -> Array:
        self.bias.gradient = gradient.sum(axis=0)
        if self.adjacency is not None:
            gradient = self.adjacency.T @ gradient
        self.weight.gradient = self._x.T @ gradient
        passed: Array = gradient @ self.weight.value.T
        return passed


class Relu(Layer):
    def forward(self, x: Array, noise: np.random.Generator | None = None) -> Array:
        self._open = x > 0
        return np.where(self._open, x, 0)

    def backward(self, gradient: Array) -> Array:
        return np.where(self._open, gradient, 0)


class Dropout(Layer):
    def __init__(self, rate: float) -> None:
        self.rate = rate

    def forward(self, x: Array, noise: np.random.Generator | None = None) -> Array:
        self._scale = 1.0 if noise is None else (noise.random(x.shape) >= self.rate) / (1 - self.rate)
        return x * self._scale

    def backward(self, gradient: Array) -> Array:
        return gradient * self._scale


class LayerNorm(Layer):
    def __init__(self, width: int) -> None:
        self.gain, self.bias = self.parameters = (Parameter(np.ones(width)), Parameter(np.zeros(width)))

    def forward(self, x: Array, noise: np.random.Generator | None = None) -> Array:
        self._spread = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        self._standard = (x - x.mean(axis=1, keepdims=True)) / self._spread
        scaled: Array = self._standard * self.gain.value + self.bias.value
        return scaled

    def backward(self, gradient: Array) -> Array:
        self.gain.gradient = (gradient * self._standard).sum(axis=0)
        self.bias.gradient = gradient.sum(axis=0)
        inner = gradient * self.gain.value
        along = self._standard * (inner * self._standard).mean(axis=1, keepdims=True)
        passed: Array = (inner - inner.mean(axis=1, keepdims=True) - along) / self._spread
        return passed


def cross_entropy(logits: Array, targets: Array, weights: Array) -> tuple[float, Array]:
    """The weighted mean loss and its gradient. A row of weight 0 takes no part."""
    logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    shares = (weights / weights.sum())[:, None]
    wanted = np.eye(logits.shape[1])[targets]
    return float(-(shares * wanted * logs).sum()), shares * (np.exp(logs) - wanted)


class Adam:
    def __init__(self, parameters: Sequence[Parameter], rate: float) -> None:
        self._state = [(each, np.zeros_like(each.value), np.zeros_like(each.value)) for each in parameters]
        self._rate = rate
        self._steps = 0

    def step(self) -> None:
        self._steps += 1
        for parameter, mean, square in self._state:
            gradient = parameter.gradient + _WEIGHT_DECAY * parameter.value
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            spread = np.sqrt(square / (1 - 0.999**self._steps)) + 1e-8
            parameter.value -= self._rate * mean / (1 - 0.9**self._steps) / spread


class Sgd:
    def __init__(self, parameters: Sequence[Parameter], rate: float, momentum: float) -> None:
        self._state = [(each, np.zeros_like(each.value)) for each in parameters]
        self._rate = rate
        self._momentum = momentum

    def step(self) -> None:
        for parameter, velocity in self._state:
            velocity *= self._momentum
            velocity += parameter.gradient + _WEIGHT_DECAY * parameter.value
            parameter.value -= self._rate * velocity
