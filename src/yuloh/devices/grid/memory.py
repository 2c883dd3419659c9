"""Blocks of a device's memory, and the count of them."""

from __future__ import annotations

from typing import Any


class Usage:
    now = peak = peak_reserved = 0  # in bytes


class Memory:
    """`nbytes` at the address `ptr`, which `keeper` keeps alive. Without a keeper they are only borrowed."""

    __slots__ = ("keeper", "nbytes", "ptr", "usage")

    def __init__(self, ptr: int, nbytes: int, keeper: Any = None, usage: Usage | None = None) -> None:
        self.ptr = ptr
        self.nbytes = nbytes
        self.keeper = keeper
        self.usage = usage
        if usage is not None:
            usage.now += nbytes
            if usage.now > usage.peak:
                usage.peak = usage.now

    def __del__(self) -> None:
        if self.usage is not None:
            self.usage.now -= self.nbytes
