"""A convolution at batch 1, and the check of its answer on the host."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Callable

import numpy as np

from pytest_tops.errors import WrongAnswer
from pytest_tops.kernels.formats import Array, bits_of

GROUP_CHANNELS = 32
# The allowed error of a sum, as a share of a typical sum. By default cuDNN rounds FP32 to TF32,
# which has the precision of FP16, so both dtypes have the same limits.
DIRECT_ERROR = 2.0**-6
# Winograd and FFT algorithms round transformed values, and the transform back amplifies that.
TRANSFORMED_ERROR = 2.0**-3


@dataclass(frozen=True)
class Convolution:
    """The image and the filters are square. Arrays are in NCHW order, without the N."""

    dtype: str
    side: int
    """Of the input image."""
    in_channels: int
    out_channels: int
    window: int
    stride: int = 1
    depthwise: bool = False
    transposed: bool = False

    def __str__(self) -> str:
        kind = "depthwise " * self.depthwise + "transposed " * self.transposed
        return f"{self.dtype} {self.window}x{self.window} {kind}convolution"

    @property
    def padding(self) -> int:
        return (self.window - 1) // 2

    @property
    def groups(self) -> int:
        return self.in_channels if self.depthwise else 1

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return self.in_channels, self.side, self.side

    @property
    def filter_shape(self) -> tuple[int, int, int, int]:
        """A transposed convolution has the filters of the convolution that it reverses."""
        first, second = self.out_channels, self.in_channels
        if self.transposed:
            first, second = second, first
        return first, second // self.groups, self.window, self.window

    @property
    def output_shape(self) -> tuple[int, int, int]:
        border = self.window - 2 * self.padding
        if self.transposed:
            side = (self.side - 1) * self.stride + border
        else:
            side = (self.side - border) // self.stride + 1
        return self.out_channels, side, side

    @property
    def ops(self) -> int:
        """Those of the direct algorithm. Others need fewer."""
        positions = self.side if self.transposed else self.output_shape[1]
        return 2 * positions**2 * int(np.prod(self.filter_shape))

    @property
    def bytes(self) -> int:
        shapes = (self.input_shape, self.filter_shape, self.output_shape)
        return sum(int(np.prod(shape)) for shape in shapes) * bits_of(self.dtype) // 8

    @property
    def parameters(self) -> dict[str, int | str]:
        names = ("side", "in_channels", "out_channels", "window", "stride", "groups", "transposed")
        return {name: int(getattr(self, name)) for name in names}


class ConvolutionCheck:
    """Sums each group of output channels with random signs, which reads every output.

    A convolution is linear, so each sum must equal the convolution with the same sum of filters.
    """

    def __init__(self, layer: Convolution, image: Array, filters: Array) -> None:
        self._signs = np.random.default_rng().choice(np.array([-1, 1], "f4"), layer.out_channels)
        self._starts = range(0, layer.out_channels, GROUP_CHANNELS)
        dense = filters.astype("f4")
        if layer.depthwise:
            dense = dense * np.eye(layer.in_channels, dtype="f4")[:, :, None, None]
        dense = dense.swapaxes(0, 1) if layer.transposed else dense
        summed = np.add.reduceat(dense * self._signs[:, None, None, None], self._starts)
        convolve = _transposed if layer.transposed else _forward
        self._expected = convolve(layer, image, summed)

    def verify(self, what: str, read_channels: Callable[[slice], Array], error: float) -> None:
        for start, expected in zip(self._starts, self._expected):
            channels = slice(start, min(start + GROUP_CHANNELS, len(self._signs)))
            allowed = error * np.sqrt(np.mean(expected * expected))
            with np.errstate(all="ignore"):  # A wrong output can hold any bits.
                output = read_channels(channels).astype("f4", copy=False)
                sums = np.einsum("c,chw->hw", self._signs[channels], output)
                wrong = ~(np.abs(sums - expected) <= allowed)
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                raise WrongAnswer(
                    f"{what} gave a wrong answer, first in row {row}, column {column} of channels "
                    f"{start} to {channels.stop - 1}: their checksum is {sums[row, column]:.5g} "
                    f"where {expected[row, column]:.5g} is right, within {allowed:.2g}"
                )


def _forward(layer: Convolution, image: Array, filters: Array) -> Array:
    border, side = layer.padding, layer.output_shape[1]
    padded = np.pad(image.astype("f4", copy=False), [(0, 0), (border, border), (border, border)])
    output = np.zeros((len(filters), side, side), "f4")
    for row, column in itertools.product(range(layer.window), repeat=2):
        pixels = padded[:, row :: layer.stride, column :: layer.stride][:, :side, :side]
        output += _mix_channels(filters[:, :, row, column], pixels)
    return output


def _transposed(layer: Convolution, image: Array, filters: Array) -> Array:
    border, side, pixels = layer.padding, layer.output_shape[1], image.astype("f4", copy=False)
    output = np.zeros((len(filters), side + 2 * border, side + 2 * border), "f4")
    for row, column in itertools.product(range(layer.window), repeat=2):
        target = output[:, row :: layer.stride, column :: layer.stride]
        target[:, : layer.side, : layer.side] += _mix_channels(filters[:, :, row, column], pixels)
    return output[:, border : border + side, border : border + side]


def _mix_channels(weights: Array, pixels: Array) -> Array:
    # einsum uses only this thread. BLAS would leave its own threads spinning.
    mixed: Array = np.einsum("gc,cp->gp", weights, pixels.reshape(len(pixels), -1))
    return mixed.reshape(-1, *pixels.shape[1:])
