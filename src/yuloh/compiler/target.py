"""The processor that code is generated for."""

from __future__ import annotations

from typing import NamedTuple


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    lanes: int  # float32 values in a vector register
    registers: int

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")


# Each thread's private memory. A matrix product packs into the first part; Winograd's tiles use the rest.
PACKING_BYTES = 1 << 20
SCRATCH_BYTES = 4 << 20
