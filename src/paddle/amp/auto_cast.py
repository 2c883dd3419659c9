"""Running chosen ops in a narrow float type."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from paddle.base.arguments import listed, one_of
from paddle.base.places import device_at
from yuloh.core import dtypes
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.op import Op
from yuloh.core.state import STATE, Substitutes, using
from yuloh.core.tensor import Tensor
from yuloh.formats.signatures import legacy_signature
from yuloh.ops import elementwise as ew
from yuloh.ops.rounding import ROUNDING

# The ops that gain from narrow floats, and those that lose too much by them.
_NARROW = set("matmul linear attention conv2d conv3d depthwise_conv2d conv2d_transpose conv3d_transpose".split())
_WIDE = {
    *"exp expm1 log log2 log10 log1p pow elementwise_pow square rsqrt reciprocal tan sinh cosh asin acos".split(),
    *"sum mean prod cumsum cumprod vector_norm softmax log_softmax layer_norm group_norm instance_norm".split(),
    *"cross_entropy_with_softmax mean_cross_entropy sigmoid_cross_entropy_with_logits huber_loss".split(),
}


@dataclass(frozen=True)
class _Policy:
    dtype: DType
    level: str
    narrow: frozenset[str]
    wide: frozenset[str]
    promote: bool

    def __call__(self, op: Op, operands: Sequence[Any]) -> Sequence[Any]:
        if op.view or op.name in ("cast", "assign"):
            return operands
        if op.name in self.narrow or (self.level == "O2" and not self.promote and op.name not in self.wide):
            dtype = self.dtype
        elif op.name in self.wide or self.level == "OD":
            dtype = dtypes.float32
        else:
            return operands
        other = dtypes.float32 if dtype is self.dtype else self.dtype
        return tuple([ew.cast(x, dtype=dtype) if isinstance(x, Tensor) and x.dtype is other else x for x in operands])


def is_float16_supported(device: Any = None) -> bool:
    """Whether the device multiplies float16 matrices itself."""
    found = device_at(device)
    return found is not None and found.multiplies(dtypes.float16)


def is_bfloat16_supported(device: Any = None) -> bool:
    """Whether the device multiplies bfloat16 matrices itself."""
    found = device_at(device)
    return found is not None and found.multiplies(dtypes.bfloat16)


def narrows_to(dtype: DType) -> bool:
    return gains_by(device_at(None), dtype)


def gains_by(found: Any, dtype: DType) -> bool:
    """Whether a device computes in this type, and no more slowly than in float32."""
    if found is None or not found.supports("gemm", dtype):
        return False
    return found.multiplies(dtype) or not found.multiplies(dtypes.float32)


def _narrow_type(op: str, dtype: Any) -> DType | None:
    """The type, or None if the current device has no use for it."""
    label = one_of(op, "dtype", as_dtype(dtype).label, ("float16", "bfloat16"))
    return as_dtype(label) if narrows_to(as_dtype(label)) else None


def _op_names(names: Collection[str] | None) -> set[str]:
    return {declared.name if (declared := legacy_signature(name)) else name for name in names or ()}


@contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: Any = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """Run products, convolutions and the white list in `dtype`, and fragile ops and the black list in float32.

    On a CPU no type changes. With bfloat16, large products round their operands if the processor gains by it.
    """
    level = one_of("auto_cast", "level", level.upper(), ("O0", "OD", "O1", "O2"))
    narrow, white, black = _narrow_type("auto_cast", dtype), _op_names(custom_white_list), _op_names(custom_black_list)
    if white & black:
        raise ValueError(f"auto_cast: {sorted(white & black)} are in both lists")
    policy: _Policy | Substitutes | None = None
    if enable and level != "O0":
        if narrow is not None:
            lists = frozenset((_NARROW | white) - black), frozenset((_WIDE | black) - white)
            policy = _Policy(narrow, level, *lists, use_promote)
        elif as_dtype(dtype) is dtypes.bfloat16 and device_at(None) is None:
            policy = Substitutes(tuple([pair for pair in ROUNDING.items() if pair[0].name not in black]))
    with using(autocast=policy):
        yield


amp_guard = auto_cast


def amp_state() -> Any:
    """What `auto_cast` is doing in this thread, or None."""
    return STATE.casting


class _GlobalState:
    """Packages read these to repeat a block under the settings of `decorate`."""

    use_master_grad = False
    already_register_final_backward_hook = False

    def __init__(self) -> None:
        self.model_parameters: list[Tensor] = []

    @property
    def amp_dtype(self) -> str:
        return STATE.autocast.dtype.label if isinstance(STATE.autocast, _Policy) else "float32"


@functools.cache
def amp_global_state() -> _GlobalState:
    return _GlobalState()


def autocast(device_type: str, dtype: Any = "float16", enabled: bool = True, cache_enabled: bool = True) -> Any:
    """`auto_cast`, with PyTorch's arguments."""
    return auto_cast(enabled and (device_type != "cpu" or device_at(None) is None), dtype=dtype)


def is_autocast_enabled(device_type: str | None = None) -> bool:
    return STATE.casting is not None and device_type != "cpu"


def get_autocast_dtype(device_type: str | None = None) -> str:
    return STATE.autocast.dtype.label if isinstance(STATE.autocast, _Policy) else "float16"


get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: Any = "float16",
    master_weight: bool | None = None,
    save_dtype: Any = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """At level "O2", narrow the parameters, apart from those of norms, and let the optimizers keep float32 copies."""
    narrow = _narrow_type("decorate", dtype)
    if one_of("decorate", "level", level, ("O1", "O2")) == "O2" and narrow is not None:
        if save_dtype is not None or master_grad:
            raise NotImplementedError("decorate: save_dtype and master_grad are not supported")
        excluded = listed(excluded_layers)
        layers = [layer for model in listed(models) for layer in model.sublayers(include_self=True)]
        classes = tuple(x for x in excluded if isinstance(x, type))
        spared = [x for x in layers if "Norm" in type(x).__name__ or isinstance(x, classes) or x in excluded]
        kept = {id(parameter) for layer in spared for parameter in layer.parameters()}
        for parameter in (x for layer in layers for x in layer.parameters(include_sublayers=False)):
            if parameter.dtype is dtypes.float32 and id(parameter) not in kept:
                parameter.data = ew.cast(parameter.detach(), dtype=narrow)
        for optimizer in listed(optimizers):
            optimizer._multi_precision = master_weight is not False
    return models if optimizers is None else (models, optimizers)
