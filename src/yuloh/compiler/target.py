"""The processor that code is generated for."""

from __future__ import annotations

from typing import NamedTuple

# By the element of its first factor and its lanes: each instruction for `dot`, and the feature that brings it.
_DOTS = {
    ("bf16", 16): {"avx512bf16": "x86.avx512bf16.dpbf16ps.512"},
    ("bf16", 8): {"avx512bf16": "x86.avx512bf16.dpbf16ps.256"},
    ("bf16", 4): {"bf16": "aarch64.neon.bfdot.v4f32.v8bf16"},
    ("u8", 16): {"avx512vnni": "x86.avx512.vpdpbusd.512"},
    ("u8", 8): dict.fromkeys(("avx512vnni", "avxvnni"), "x86.avx512.vpdpbusd.256"),
    ("i8", 4): {"dotprod": "aarch64.neon.sdot.v4i32.v16i8"},
    ("i16", 16): {"avx512bw": "x86.avx512.pmaddw.d.512"},
    ("i16", 8): {"avx2": "x86.avx2.pmadd.wd"},
    ("i16", 4): {"sse2": "x86.sse2.pmadd.wd"},
}


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    lanes: int  # float32 values in a vector register
    registers: int
    dots: tuple[str, ...] = ()  # the elements that products should multiply by `dot`, the best first

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def converts_halves(self) -> bool:
        return self.has("f16c") or not self.is_x86

    @property
    def splits_vectors(self) -> bool:
        """Whether a whole vector passes through the units in two halves, so that half of one takes half the time."""
        return self.cpu == "znver4" and self.lanes == 16

    def has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.features},"

    def dot_instruction(self, element: str, lanes: int) -> str | None:
        return next((name for feature, name in _DOTS.get((element, lanes), {}).items() if self.has(feature)), None)

    def with_dots(self) -> Target:
        """The same target, set to use every form of `dot` that it has an instruction for."""
        found = [element for element, lanes in _DOTS if lanes == self.lanes and self.dot_instruction(element, lanes)]
        return self._replace(dots=tuple(found))


# Each thread's private memory. A matrix product packs into the first part; Winograd's tiles use the rest.
PACKING_BYTES = 1 << 20
SCRATCH_BYTES = 4 << 20
# The first part ends in notes that outlast a kernel: two words of `readahead`, two of `chain`, one of `lookahead`.
WEIGHT_AT, ROWS_AT, LATEST_TASK_AT = PACKING_BYTES - 40, PACKING_BYTES - 24, PACKING_BYTES - 8
