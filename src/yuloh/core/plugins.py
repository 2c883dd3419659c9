"""Devices other than the host."""

from __future__ import annotations

from yuloh.core.tensor import Tensor


class Device:
    kind: str
    index: int


current: Device | None = None


def kinds() -> list[str]:
    return []


def device(kind: str, index: int) -> Device:
    raise ValueError(f"no device plug-in is registered as {kind!r}")


def moved(x: Tensor, to: Device | None) -> Tensor:
    return x
