"""The base of every layer and model."""

from __future__ import annotations

import itertools
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from paddle.base.framework import EagerParamBase
from paddle.framework import get_default_dtype
from paddle.nn.parameters import blank, new_parameter
from paddle.utils import unique_name
from yuloh.core import dtypes, mutation
from yuloh.core.backward import clear_grad, held_grad
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import ArgumentError
from yuloh.core.pending import enter_layer
from yuloh.core.state import STATE, State, using
from yuloh.core.tensor import Tensor, repoint, storage_of
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant

_WORD_START = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
_MEMBERS = ("_parameters", "_sub_layers", "_buffers")


def in_declarative_mode() -> bool:
    """Whether ops are being recorded rather than run."""
    return STATE.recorder is not None


class HookRemoveHelper:
    """The handle of a registered hook."""

    _ids = itertools.count()

    def __init__(self, hooks: dict[int, Any], *flags: dict[int, bool]) -> None:
        self._tables = (hooks, *flags)
        self._hook_id = next(self._ids)

    def remove(self) -> None:
        for table in self._tables:
            table.pop(self._hook_id, None)


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class _Helper:
    """Paddle's name for what makes a layer's parameters."""

    def __init__(self, name: str) -> None:
        self.name = name

    get_default_dtype = staticmethod(get_default_dtype)


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class _Parameter:
    """Finds a parameter under one of the commonest names, in a third of the time that `__getattr__` takes to."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, layer: Any, owner: type | None = None) -> Any:
        try:
            return layer.__dict__["_parameters"][self._name]
        except (AttributeError, KeyError):
            raise AttributeError(f"{getattr(owner, '__name__', '')!r} object has no attribute {self._name!r}") from None


class Layer:
    """A function with parameters. Parameters, tensors and layers assigned as attributes become its members.

    >>> class Scale(paddle.nn.Layer):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.gain = self.create_parameter([1], default_initializer=paddle.nn.initializer.Constant(2.0))
    ...     def forward(self, x):
    ...         return x * self.gain
    >>> Scale()(paddle.ones([2])).tolist(), list(Scale().state_dict())
    ([2.0, 2.0], ['gain'])
    """

    _stays_wide = False  # by default, `float16` and `bfloat16` pass it over

    def __init__(self, name_scope: str | None = None, dtype: Any = "float32") -> None:
        full_name = unique_name.generate(name_scope or _WORD_START.sub("_", type(self).__name__).lower())
        vars(self).update(
            training=True,
            _full_name=full_name,
            _helper=_Helper(full_name),
            _dtype=dtype,
            _parameters=OrderedDict(),
            _buffers=OrderedDict(),
            _non_persistable_buffer_names_set=set(),
            _sub_layers=OrderedDict(),
            _forward_pre_hooks=OrderedDict(),
            _forward_post_hooks=OrderedDict(),
            _forward_pre_hooks_with_kwargs_flag={},
            _forward_post_hooks_with_kwargs_flag={},
            _forward_post_hooks_always_called={},
            _state_dict_hooks=OrderedDict(),
            _cast_to_low_precision=True,
        )

    # Calling

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """What the layer computes."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(self, *inputs: Any) -> Any:
        raise ValueError("a Layer has no backward of its own; call backward on a loss, or use a PyLayer")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        if State.has_devices and (self._sub_layers or self._parameters):
            enter_layer(self)
        if self._forward_pre_hooks or self._forward_post_hooks:
            return self._dygraph_call_func(*inputs, **kwargs)
        return self.forward(*inputs, **kwargs)

    def _dygraph_call_func(self, *inputs: Any, **kwargs: Any) -> Any:
        outputs = None
        pending = dict(self._forward_post_hooks)

        def run(key: int) -> Any:
            arguments = (inputs, kwargs) if key in self._forward_post_hooks_with_kwargs_flag else (inputs,)
            returned = pending.pop(key)(self, *arguments, outputs)
            return outputs if returned is None else returned

        try:
            for key, hook in list(self._forward_pre_hooks.items()):
                if key in self._forward_pre_hooks_with_kwargs_flag:
                    inputs, kwargs = hook(self, inputs, kwargs) or (inputs, kwargs)
                elif (returned := hook(self, inputs)) is not None:
                    inputs = returned if isinstance(returned, tuple) else (returned,)
            outputs = self.forward(*inputs, **kwargs)
            for key in list(pending):
                outputs = run(key)
        finally:
            for key in [key for key in pending if key in self._forward_post_hooks_always_called]:
                run(key)
        return outputs

    @staticmethod
    def _add_hook(hooks: Any, hook: Any, prepend: bool, *flags: tuple[dict[int, bool], bool]) -> HookRemoveHelper:
        handle = HookRemoveHelper(hooks, *[table for table, _ in flags])
        hooks[handle._hook_id] = hook
        hooks.move_to_end(handle._hook_id, last=not prepend)
        for table, raised in flags:
            if raised:
                table[handle._hook_id] = True
        return handle

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs)` before `forward`. What it returns, unless None, replaces the inputs."""
        return self._add_hook(
            self._forward_pre_hooks, hook, prepend, (self._forward_pre_hooks_with_kwargs_flag, with_kwargs)
        )

    def register_forward_post_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs, outputs)` after `forward`. What it returns, unless None, replaces the outputs."""
        flags = (
            (self._forward_post_hooks_with_kwargs_flag, with_kwargs),
            (self._forward_post_hooks_always_called, always_call),
        )
        return self._add_hook(self._forward_post_hooks, hook, prepend, *flags)

    register_forward_hook = register_forward_post_hook

    def train(self, mode: bool = True) -> Self:
        """Put this layer and all below it in training mode, or with `mode` False in evaluation mode."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode must be a bool, not {mode!r}")
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Put this layer and all below it in evaluation mode."""
        return Layer.train(self, False)

    def apply(self, fn: Callable[[Layer], Any]) -> Self:
        """Call `fn` on every layer below, children first, and then on this one."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def full_name(self) -> str:
        """The generated name, such as `linear_0`, with which the parameters' names start."""
        return self._full_name

    # Members

    if not TYPE_CHECKING:
        weight, bias = _Parameter(), _Parameter()

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        for kind in _MEMBERS:
            if kind in own and name in (members := own[kind]):
                return members[name]
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        own = self.__dict__
        if isinstance(getattr(type(self), name, None), property):
            return object.__setattr__(self, name, value)
        kind = next((kind for kind in _MEMBERS if name in own.get(kind, ())), None)
        if isinstance(value, Tensor) and value.is_symbolic:
            if kind is None:
                return object.__setattr__(self, name, value)
            if (tell := getattr(STATE.recorder, "before_setting", None)) is not None:
                tell(self, name)  # a trace rebinds, as eager mode does, and a Program writes
            elif own[kind][name] is not None and own[kind][name].spec == value.spec:
                return mutation.store(own[kind][name], value)
        wanted = None
        if isinstance(value, EagerParamBase):
            wanted = "_parameters"
        elif isinstance(value, Layer):
            wanted = "_sub_layers"
        elif isinstance(value, Tensor):
            wanted = "_buffers"
        if kind is not None and value is not None and wanted != kind and wanted in (None, "_buffers"):
            raise TypeError(f"{name!r} is among the layer's {kind[1:]}, so it cannot become a {type(value).__name__}")
        if wanted is None and kind is None:
            return object.__setattr__(self, name, value)
        if wanted is not None and wanted not in own:
            raise ValueError(f"call super().__init__() in {type(self).__name__} before assigning {name!r}")
        if wanted is not None and wanted != kind:
            own.pop(name, None)
            own.get(kind or "", {}).pop(name, None)
            if wanted == "_buffers":
                own["_non_persistable_buffer_names_set"].add(name)
        own[wanted or kind or ""][name] = value

    def __delattr__(self, name: str) -> None:
        for kind in _MEMBERS:
            if name in vars(self).get(kind, ()):
                del vars(self)[kind][name]
                return self._non_persistable_buffer_names_set.discard(name)
        object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        inherited = [name for name in super().__dir__() if name not in ("weight", "bias") or hasattr(self, name)]
        return [*inherited, *[name for kind in _MEMBERS for name in vars(self)[kind]]]

    def _register(self, kind: str, name: Any, value: Any, expected: Any) -> Any:
        if kind not in vars(self):
            raise ValueError(f"call super().__init__() in {type(self).__name__} before adding {name!r}")
        if not isinstance(name, str) or not isinstance(value, (expected, type(None))):
            raise TypeError(
                f"{kind[1:]} take a string and a {expected.__name__}, not {name!r} and {type(value).__name__}"
            )
        if kind != "_sub_layers" and (
            not name or "." in name or (hasattr(self, name) and name not in vars(self)[kind])
        ):
            raise KeyError(f"the name {name!r} is empty, holds a dot, or is already an attribute")
        vars(self)[kind][name] = value
        return value

    def add_parameter(self, name: str, parameter: Tensor | None) -> Any:
        """Make `parameter` the member `name`, and return it."""
        return self._register("_parameters", name, parameter, EagerParamBase)

    def register_parameter(self, name: str, param: Tensor | None) -> None:
        """Another name for `add_parameter`."""
        self.add_parameter(name, param)

    def add_sublayer(self, name: str, sublayer: Layer | None) -> Any:
        """Make `sublayer` the member `name`, and return it."""
        return self._register("_sub_layers", str(name), sublayer, Layer)

    def add_module(self, name: str, module: Layer | None) -> None:
        """Another name for `add_sublayer`."""
        self.add_sublayer(name, module)

    register_module = add_module

    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Keep a tensor that is not trained. If `persistable`, it is part of the state dict."""
        self._register("_buffers", name, tensor, Tensor)
        transient = self._non_persistable_buffer_names_set
        if persistable:
            transient.discard(name)
        else:
            transient.add(name)

    def create_parameter(
        self,
        shape: Any,
        attr: Any = None,
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Any = None,
        device: Any = None,
    ) -> Any:
        """A parameter named after this layer, or None if `attr` is False. Assign it to make it a member."""
        param = new_parameter(self._full_name, shape, None if attr == "" else attr, dtype, is_bias, default_initializer)
        if device is not None and param is not None:
            _convert(param, device, None)
        return param

    def create_tensor(self, name: str | None = None, persistable: bool | None = None, dtype: Any = None) -> Tensor:
        """An empty tensor named after this layer, to be assigned to later."""
        tensor = blank([0], dtype or self._dtype)
        tensor.name = f"{self._full_name}.{name}" if name else unique_name.generate(f"{self._full_name}._generated_var")
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Layer]]:
        """Every layer below, parents first, with its dotted path."""
        seen = set() if layers_set is None else layers_set
        if include_self and self not in seen:
            if remove_duplicate:
                seen.add(self)
            yield prefix, self
        for name, layer in self._sub_layers.items():
            if layer is not None and layer not in seen:
                yield from layer.named_sublayers(_joined(prefix, name), True, seen, remove_duplicate)

    def named_modules(
        self, memo: set[Layer] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Layer]]:
        """`named_sublayers`, starting with this layer."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def modules(self) -> Iterator[Layer]:
        return iter(self.sublayers(include_self=True))

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """The layers directly below, each once."""
        seen: set[Layer | None] = {None}
        for name, layer in self._sub_layers.items():
            if layer not in seen:
                seen.add(layer)
                yield name, layer

    def children(self) -> Iterator[Layer]:
        return (layer for _, layer in self.named_children())

    def _named_tensors(self, kind: str, prefix: str, deep: bool, distinct: bool) -> Iterator[tuple[str, Tensor]]:
        seen = set()
        for path, layer in self.named_sublayers(prefix, True, None, distinct) if deep else [(prefix, self)]:
            for name, tensor in getattr(layer, kind).items():
                if tensor is not None and not (distinct and id(tensor) in seen):
                    seen.add(id(tensor))
                    yield _joined(path, name), tensor

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_tensors("_parameters", prefix, include_sublayers, remove_duplicate)

    def parameters(self, include_sublayers: bool = True) -> list[Tensor]:
        return [param for _, param in self.named_parameters(include_sublayers=include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_tensors("_buffers", prefix, include_sublayers, remove_duplicate)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [buffer for _, buffer in self.named_buffers(include_sublayers=include_sublayers)]

    def _member(self, target: str, kind: str) -> Any:
        path, _, name = target.rpartition(".")
        members = getattr(self.get_sublayer(path), kind)
        if name not in members:
            raise AttributeError(f"{target!r} is not among the {kind[1:]} of {type(self).__name__}")
        return members[name]

    def get_sublayer(self, target: str) -> Layer:
        """The layer at a dotted path."""
        return self._member(target, "_sub_layers") if target else self

    def get_parameter(self, target: str) -> Tensor:
        """The parameter at a dotted path."""
        return self._member(target, "_parameters")

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        return self._member(target, "_buffers")

    def set_sublayer(self, target: str, layer: Layer, strict: bool = False) -> None:
        """Put `layer` at a dotted path. If `strict`, there must be one there already."""
        if not target or not isinstance(layer, Layer):
            raise ValueError(f"set_sublayer: needs a path and a Layer, not {target!r} and {type(layer).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_sublayer(path)
        if strict or hasattr(parent, name):
            self.get_sublayer(target)
        setattr(parent, name, layer)

    get_submodule = get_sublayer
    set_submodule = set_sublayer

    @property
    def _modules(self) -> dict[str, Layer]:
        return self._sub_layers

    # Gradients

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for param in self.parameters():
            clear_grad(param, set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_gradients(not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for param in self.parameters():
            param.stop_gradient = not requires_grad
        return self

    # State

    def register_state_dict_hook(self, hook: Callable[..., Any]) -> HookRemoveHelper:
        """Call `hook(state)` on each state dict. What it returns, unless None, replaces it."""
        return self._add_hook(self._state_dict_hooks, hook, False)

    def get_extra_state(self) -> Any:
        raise RuntimeError(f"{type(self).__name__} defines no extra state")

    def _state_dict_impl(
        self,
        destination: Any = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        include_non_persistable_buffer: bool = False,
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> Any:
        state = OrderedDict() if destination is None else destination
        skipped = () if include_non_persistable_buffer else self._non_persistable_buffer_names_set
        for name, tensor in [
            *self._parameters.items(),
            *[item for item in self._buffers.items() if item[0] not in skipped],
        ]:
            if tensor is not None:
                state[structured_name_prefix + name] = tensor if keep_vars else tensor.detach()
        for name, layer in self._sub_layers.items():
            if include_sublayers and layer is not None:
                prefix = f"{structured_name_prefix}{name}."
                state.update(
                    layer._state_dict_impl(None, True, prefix, include_non_persistable_buffer, use_hook, keep_vars)
                )
        for hook in self._state_dict_hooks.values() if use_hook else ():
            returned = hook(state)
            state = state if returned is None else returned
        return state

    def _obtain_parameters_buffers(
        self, destination: Any = None, include_sublayers: bool = True, structured_name_prefix: str = ""
    ) -> Any:
        return self._state_dict_impl(destination, include_sublayers, structured_name_prefix, use_hook=False)

    def state_dict(
        self,
        destination: Any = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
        *,
        prefix: str = "",
    ) -> Any:
        """The parameters and persistable buffers themselves, by dotted path."""
        return self._state_dict_impl(
            destination, include_sublayers, prefix or structured_name_prefix, False, use_hook, keep_vars
        )

    def to_static_state_dict(
        self,
        destination: Any = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> Any:
        """`state_dict` with every buffer."""
        return self._state_dict_impl(destination, include_sublayers, structured_name_prefix, True, use_hook, keep_vars)

    def sharded_state_dict(self, structured_name_prefix: str = "") -> Any:
        """`state_dict`, with each tensor's place in the whole that the ranks share."""
        from paddle.distributed.flex_checkpoint.dcp.sharded_weight import layer_shards  # built on the layers

        return layer_shards(self, structured_name_prefix)

    def full(self, aoa_config: Any = None, **kwargs: Any) -> Any:
        """Each name with its whole tensor, gathered from the ranks."""
        from paddle.distributed.flex_checkpoint.dcp.full_param import full_param  # built on the layers

        return full_param(self.sharded_state_dict(), aoa_config, **kwargs)

    def _match(self, state: Mapping[str, Any], by_path: bool) -> tuple[list[Any], IncompatibleKeys, dict[str, str]]:
        """The pairs of tensor and value that fit, the keys that do not, and what is wrong with each of the layer's."""
        own = {key if by_path else tensor.name: tensor for key, tensor in self._state_dict_impl(use_hook=False).items()}
        pairs, faults = [], {}
        for key, tensor in own.items():
            value = state.get(key)
            if value is None:
                faults[key] = "is not found in the provided dict"  # by which packages filter the warning
            elif (shape := tuple(value.dims if isinstance(value, Tensor) else np.shape(value))) != tensor.dims:
                faults[key] = f"has shape {list(shape)} in the state dict, but {list(tensor.dims)} in the layer"
            else:
                pairs.append((tensor, value))
        return pairs, IncompatibleKeys(list(faults), [key for key in state if key not in own or key in faults]), faults

    def set_state_dict(self, state_dict: Mapping[str, Any], use_structured_name: bool = True) -> Any:
        """Copy in the values that fit, and warn of each that does not. Returns the missing and the unexpected keys."""
        pairs, keys, faults = self._match(state_dict, use_structured_name)
        for key, fault in faults.items():
            warnings.warn(f"Skip loading for {key}: it {fault}", stacklevel=2)
        for tensor, value in pairs:
            _load(tensor, value)
        return keys

    set_dict = load_dict = set_state_dict

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """`set_state_dict` that, if `strict`, loads nothing unless all fits. With `assign`, tensors are not copied."""
        pairs, keys, faults = self._match(state_dict, True)
        problems = [f"{key} {fault}" for key, fault in faults.items() if strict or key in state_dict]
        problems += [f"{key} is unexpected" for key in keys.unexpected_keys if strict and key not in faults]
        if problems:
            raise RuntimeError(f"the state dict does not fit {type(self).__name__}: {'; '.join(problems)}")
        for tensor, value in pairs:
            if assign and isinstance(value, Tensor):
                repoint(tensor, storage_of(value), value.spec)
            else:
                _load(tensor, value)
        return keys

    # Types and devices

    def _transform(self, device: Any, dtype: Any, floats_only: bool, excluded: Any = None, deep: bool = True) -> Self:
        excluded = tuple(excluded) if isinstance(excluded, (list, tuple)) else excluded or ()
        wanted = None if dtype is None else as_dtype(dtype)
        for layer in self.sublayers(include_self=True) if deep else [self]:
            if not isinstance(layer, excluded):
                for tensor in (*layer._parameters.values(), *layer._buffers.values()):
                    if tensor is not None:
                        _convert(tensor, device, wanted if tensor.dtype.is_inexact or not floats_only else None)
                if wanted is not None:
                    layer._dtype = dtype
        return self

    def to(
        self, device: Any = None, dtype: Any = None, blocking: bool | None = None, non_blocking: bool | None = None
    ) -> Self:
        """Move the parameters and buffers to `device`, and convert the floating-point ones to `dtype`, in place."""
        if isinstance(device, Tensor):
            device, dtype = device.place, device.dtype
        elif isinstance(device, (DType, np.dtype)) or (isinstance(device, str) and device in dtypes.BY_LABEL):
            device, dtype = None, device
        if not isinstance(blocking, (bool, type(None))):
            raise ArgumentError(f"to: blocking must be a bool, not {blocking!r}")
        return self._transform(device, dtype, True)

    def _to_impl(
        self,
        device: Any = None,
        dtype: Any = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
        include_sublayers: bool = True,
        floating_only: bool = False,
    ) -> Self:
        return self._transform(device, dtype, floating_only, deep=include_sublayers)

    def astype(self, dtype: Any = None) -> Self:
        """Convert every parameter and buffer, in place."""
        try:
            wanted = as_dtype(dtype)
        except TypeError as error:
            raise ValueError(f"astype: {error}") from None
        return self._transform(None, wanted, False)

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self, device: Any = None) -> Self:
        return self.to(f"gpu:{device or 0}" if isinstance(device, (int, type(None))) else device)

    def xpu(self, device: Any = None) -> Self:
        return self.to(f"xpu:{device or 0}" if isinstance(device, (int, type(None))) else device)

    def _narrow(self, dtype: DType, excluded_layers: Any) -> Self:
        if excluded_layers is None:
            excluded_layers = [type(layer) for layer in self.sublayers(include_self=True) if layer._stays_wide]
        return self._transform(None, dtype, True, excluded_layers)

    def float16(self, excluded_layers: Any = None) -> Self:
        """Convert to float16, but for layers of the classes `excluded_layers`, by default `BatchNorm`."""
        return self._narrow(dtypes.float16, excluded_layers)

    def bfloat16(self, excluded_layers: Any = None) -> Self:
        """Convert to bfloat16, but for layers of the classes `excluded_layers`, by default `BatchNorm`."""
        return self._narrow(dtypes.bfloat16, excluded_layers)

    def half(self) -> Self:
        return self.to(dtype=dtypes.float16)

    def double(self) -> Self:
        return self.to(dtype=dtypes.float64)

    def float(self, excluded_layers: Any = None) -> Self:
        """Convert to float32, but for layers of the classes `excluded_layers`."""
        return self._transform(None, dtypes.float32, True, excluded_layers)

    def type(self, dst_type: Any) -> Self:
        """Another name for `astype`."""
        return self.astype(dst_type)

    # Printing

    def extra_repr(self) -> str:
        """What `repr` shows between the parentheses, before the sublayers."""
        return ""

    def __repr__(self) -> str:
        own = self.extra_repr()
        if "\n" in own:
            own = "\n  " + own.replace("\n", "\n  ") + "\n"
        below = "".join(f"\n({name}): {layer!r}" for name, layer in self._sub_layers.items()).replace("\n", "\n  ")
        return f"{self.__class__.__name__}({own}{below}{chr(10) if below else ''})"


def _load(tensor: Tensor, value: Any) -> None:
    with using(recorder=None, grad_enabled=False):
        source = value if isinstance(value, Tensor) else constant(np.asarray(value))
        tensor.set_value(ew.to(source, tensor.dtype))


def _convert(tensor: Tensor, device: Any, dtype: DType | None) -> None:
    """Change where and how a tensor and its gradient are stored, keeping the object that optimizers hold."""
    with using(recorder=None, grad_enabled=False, autocast=None):
        moved = ew.to(tensor, dtype or tensor.dtype)
        moved = moved if device is None else moved.to(device)
        if storage_of(moved) is not storage_of(tensor):
            repoint(tensor, storage_of(moved), moved.spec)
            if (grad := held_grad(tensor)) is not None:
                _convert(grad, device, dtype)
