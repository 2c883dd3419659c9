"""Channels-last images, as the kernels that slide a window take them."""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.layout import View
from yuloh.compiler.schedule import Schedule


class Image(NamedTuple):
    """A channels-last image among a kernel's arguments."""

    address: Any
    height: Any
    width: Any
    image_stride: Any
    row_stride: Any
    pixel_stride: Any

    @staticmethod
    def of(schedule: Schedule, view: View) -> Image:
        """From a view of [batch, channels, height, width]."""
        return Image._make((schedule.address(view), *view.shape[2:], view.strides[0], *view.strides[2:]))


def channel_lanes(schedule: Schedule, channels: int) -> int:
    """As a rule, the widest vector that the channels fill."""
    if schedule.target.splits_vectors and channels in range(17, 25):
        return 8  # three halves, where two whole vectors would overlap
    return min(schedule.target.lanes, 1 << channels.bit_length() - 1)
