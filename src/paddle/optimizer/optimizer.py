"""What optimizers share: learning rates, parameter groups, clipping, weight decay and saved state."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

from paddle.base.stages import home_of, stage
from paddle.nn.clip import ClipGradBase, Pairs, program_clip
from paddle.nn.parameters import create_state
from paddle.optimizer.lr import LRScheduler
from paddle.regularizer import L2Decay
from paddle.utils import unique_name
from yuloh.core import dtypes, mutation, pending
from yuloh.core.backward import clear_grad, grad_of
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.sparse_gradient import is_read_sparsely
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant, filled
from yuloh.ops.movement import reshape
from yuloh.ops.partial_writes import update_rows
from yuloh.runtime import updates


class NoParametersError(AttributeError, ValueError):
    """Paddle raises the first class, but the second if another argument is wrong too."""


def _regularizer(weight_decay: Any) -> Any:
    return L2Decay(float(weight_decay)) if isinstance(weight_decay, (int, float)) else weight_decay


def require_within(owner: object, high: float | None, **values: Any) -> None:
    """Each value, unless it is a tensor, must be a number from 0 to below `high`."""
    for name, value in values.items():
        if not isinstance(value, Tensor) and (value is None or value < 0 or (high is not None and value >= high)):
            wanted = "a number that is not negative" if high is None else f"in [0, {high})"
            raise ArgumentError(f"{type(owner).__name__}: {name} must be {wanted}, not {value!r}")


class Optimizer:
    """Updates parameters from their gradients.

    `parameters` is a list of tensors, or of dicts that hold "params" and settings for that group. A group's
    "learning_rate" is a factor on the optimizer's. A subclass lists its state in `_state` and defines `_update`;
    or, as in Paddle, defines `_create_accumulators` and `_append_optimize_op`.
    """

    _settings: ClassVar[tuple[str, ...]] = ()  # what a group may override, each kept under a leading underscore
    _multi_precision = False
    _reads_norms = False  # of whole tensors, so it cannot update a slice of one by itself

    def __init__(
        self,
        learning_rate: Any,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        kind = type(self).__name__
        if isinstance(parameters, (Tensor, dict)):
            raise TypeError(
                f"{kind}: parameters must be a list of tensors or of groups, not one {type(parameters).__name__}"
            )
        if parameters is None and STATE.recorder is None:
            raise NoParametersError(f"{kind}: eager mode needs parameters, such as model.parameters()")
        if not isinstance(learning_rate, (float, LRScheduler, Tensor)):
            raise DTypeError(f"{kind}: learning_rate must be a float or an LRScheduler, not {learning_rate!r}")
        if not isinstance(grad_clip, (ClipGradBase, type(None))):
            raise TypeError(f"{kind}: grad_clip must be one such as paddle.nn.ClipGradByGlobalNorm, not {grad_clip!r}")
        self._learning_rate, self._grad_clip, self._name = learning_rate, grad_clip, name
        self.regularization = _regularizer(weight_decay)
        self._parameter_list: Any = None if parameters is None else list(parameters)
        self._default_dict: dict[str, Any] = {}  # for subclasses, as in Paddle
        self._shadowed: dict[str, Any] = {}  # the optimizer's own settings, while a group's take their place
        self._accumulators: dict[str, dict[str, Tensor]] = defaultdict(dict)
        self._accumulators_holder: dict[str, Any] = {}  # loaded state, until the first step claims it
        self._saved_keys: dict[str, str] = {}  # its keys, by their stems
        self._master_weights: dict[str, Tensor] = {}
        self._already_create_accumulator: set[str] = set()
        self._auxiliary_vars: dict[str, Any] = {}
        self._held: dict[str, tuple[Any, ...]] = {}  # by parameter: its master weight, then its state
        self._rate: Any = None
        self._rate_value: float | None = None
        self._param_groups: Any = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            grouped: set[Tensor] = set()
            for group in self._parameter_list:
                self._append_group(dict(group), grouped)

    def _add_param_group(self, group: dict[str, Any]) -> None:
        self._append_group(group, set(self._parameters()))

    def _append_group(self, group: dict[str, Any], grouped: set[Tensor]) -> None:
        params = group["params"]
        if isinstance(params, set):
            raise TypeError("a group's params must be a list, since a set has no fixed order")
        params = group["params"] = [params] if isinstance(params, Tensor) else list(params)
        if not grouped.isdisjoint(params):
            raise ValueError("a parameter appears in more than one group")
        grouped.update(params)
        for param in params:
            param.optimize_attr = {
                **getattr(param, "optimize_attr", {}),
                "learning_rate": group.get("learning_rate", 1.0),
            }
        self._param_groups.append(group)

    def _groups(self) -> list[dict[str, Any]]:
        groups = self._param_groups or []
        return groups if groups and isinstance(groups[0], dict) else [{"params": groups}]

    def _parameters(self) -> list[Tensor]:
        return [param for group in self._groups() for param in group["params"]]

    def _update_param_group(self, group: dict[str, Any]) -> Any:
        """Switch to the group's settings, and return its parameters. What it does not set is the optimizer's own."""
        vars(self).update(self._shadowed)
        self._shadowed = {f"_{key}": getattr(self, f"_{key}") for key in self._settings if key in group}
        vars(self).update({name: group[name[1:]] for name in self._shadowed})
        return group["params"]

    @contextlib.contextmanager
    def _settings_of(self, group: dict[str, Any]) -> Iterator[None]:
        self._update_param_group(group)
        try:
            yield
        finally:
            Optimizer._update_param_group(self, {"params": ()})

    def _set_auxiliary_var(self, key: str, value: Any) -> None:
        self._auxiliary_vars[key] = value

    def _get_auxiliary_var(self, key: str) -> Any:
        return self._auxiliary_vars.get(key)

    # The learning rate

    def get_lr(self) -> float:
        """The learning rate of the next step."""
        rate = self._learning_rate
        return float(rate() if isinstance(rate, LRScheduler) else rate)

    def set_lr(self, value: float) -> None:
        """Change a learning rate that no scheduler controls."""
        if not isinstance(value, (int, float)):
            raise TypeError(f"set_lr: needs a float, not {value!r}")
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: a scheduler controls the learning rate; replace it with set_lr_scheduler")
        self._forget_given_rate()
        self._learning_rate = float(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"set_lr_scheduler: needs an LRScheduler, not {scheduler!r}")
        self._forget_given_rate()
        self._learning_rate = scheduler

    def _forget_given_rate(self) -> None:
        """A tensor that was given as the rate is the caller's, so the next rate must not be written into it."""
        if self._rate is self._learning_rate:
            self._rate = None

    def _global_learning_rate(self, program: Any = None) -> Any:
        return self._rate

    def _refresh_rate(self, params: Sequence[Tensor]) -> None:
        """Keep the rate in a tensor, so that a new value needs no new kernel."""
        if isinstance(self._learning_rate, Tensor):
            self._rate = self._learning_rate
            return
        value, program = self.get_lr(), getattr(STATE.recorder, "program", None)
        if self._rate is None or program is not None:
            dtype = dtypes.float64 if any(param.dtype is dtypes.float64 for param in params) else dtypes.float32
            self._rate = create_state(unique_name.generate("learning_rate"), [], value, dtype)
            if program is not None:
                program.follow_rate(self._rate, self)
        elif value != self._rate_value:
            with using(recorder=None):
                mutation.store(self._rate, filled(self._rate, value))
        self._rate_value = value

    def _create_param_lr(self, param_and_grad: Any) -> Tensor:
        ratio = getattr(param_and_grad[0], "optimize_attr", {}).get("learning_rate", 1.0)
        return self._rate if type(ratio) is float and ratio == 1.0 else self._rate * ratio

    # State

    def _state(self, param: Tensor) -> dict[str, Any]:
        """The name and first value of each tensor kept for `param`; or its value, shape and type."""
        return {}

    @staticmethod
    def _is_dtype_fp16_or_bf16(dtype: Any) -> bool:
        return dtypes.as_dtype(dtype).is_narrow

    def _gen_master_weight_var_name(self, param: Tensor) -> str:
        return unique_name.generate(f"{param.name}_fp32_master")

    def _create_master_weight(self, param: Tensor) -> Tensor:
        if param.name not in self._master_weights:
            saved = self._accumulators_holder.get("master_weights", {}).get(param.name)
            self._master_weights[param.name] = create_state(
                self._gen_master_weight_var_name(param),
                param.dims,
                lambda master: _restore(master, param if saved is None else saved),
                dtypes.float32,
            )
        return self._master_weights[param.name]

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: Any = None,
        fill_value: Any = 0.0,
        shape: Any = None,
        type: Any = None,
        device: Any = None,
    ) -> Tensor:
        name = self._qualified(name)
        if param.name not in self._accumulators[name]:
            shape = param.dims if shape is None else shape
            label = unique_name.generate(f"{param.name}_{name}")
            state = create_state(label, shape, fill_value, dtype or dtypes.accumulation_dtype(param.dtype))
            if any(key != "master_weights" for key in self._accumulators_holder):
                _restore(state, _saved(self._accumulators_holder, self._saved_keys, label))
            self._accumulators[name][param.name] = state
        return self._accumulators[name][param.name]

    def _qualified(self, name: str) -> str:
        return f"{self._name}_{name}" if self._name else name

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        return self._accumulators[self._qualified(name)][param.name]

    def _get_accumulator_master(self, name: str, param: Tensor) -> Tensor:
        return self._get_accumulator(name, self._master_weights.get(param.name, param))

    def _create_accumulators(self, block: Any, parameters: Any) -> None:
        for param in parameters:
            if param.name not in self._held:
                master = self._create_master_weight(param) if self._multi_precision and param.dtype.is_narrow else None
                state = []
                for name, start in self._state(param).items():
                    value, shape, dtype = start if isinstance(start, tuple) else (start, None, None)
                    state.append(self._add_accumulator(name, param if master is None else master, dtype, value, shape))
                self._held[param.name] = (master, *state)

    def state_dict(self) -> dict[str, Any]:
        """The optimizer's tensors by name, and the state of its scheduler."""
        state: dict[str, Any] = {x.name: x for by_param in self._accumulators.values() for x in by_param.values()}
        if self._master_weights:
            state["master_weights"] = self._master_weights
        if isinstance(self._learning_rate, LRScheduler):
            state["LR_Scheduler"] = self._learning_rate.state_dict()
        return self._with_unclaimed(state) if self._accumulators else {**self._accumulators_holder, **state}

    def _with_unclaimed(self, state: dict[str, Any]) -> dict[str, Any]:
        """`state`, and what was loaded for the parameters that have had no gradient since."""
        loaded = self._accumulators_holder
        stepped = {*self._master_weights, *[name for by_param in self._accumulators.values() for name in by_param]}
        idle = {param.name for param in self._parameters()} - stepped
        state = {key: x for key, x in loaded.items() if not idle.isdisjoint(_prefixes(key))} | state
        if masters := {name: x for name, x in loaded.get("master_weights", {}).items() if name in idle}:
            state["master_weights"] = masters | self._master_weights
        return state

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume from a `state_dict`."""
        state = dict(state_dict)
        schedule = state.pop("LR_Scheduler", None)
        keys = {_stem(key): key for key in reversed(state)}
        existing = [
            (x, _saved(state, keys, x.name)) for by_param in self._accumulators.values() for x in by_param.values()
        ]
        masters = state.get("master_weights", {})
        existing += [(master, masters[name]) for name, master in self._master_weights.items() if name in masters]
        if isinstance(self._learning_rate, LRScheduler) and schedule is not None:
            self._learning_rate.set_state_dict(schedule)
        with using(recorder=None, grad_enabled=False):
            for tensor, value in existing:
                _restore(tensor, value)
        self._accumulators_holder, self._saved_keys = state, keys

    def sharded_state_dict(self, model_sharded_state_dict: Any) -> Any:
        """`state_dict` under the model's names, with each tensor's place in the whole that the ranks share."""
        from paddle.distributed.flex_checkpoint.dcp.sharded_weight import optimizer_shards  # built on the optimizers

        return optimizer_shards(self, model_sharded_state_dict)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Another name for `set_state_dict`."""
        self.set_state_dict(state_dict)

    # Stepping

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define how a parameter is updated")

    @staticmethod
    def _write(op: Any, operands: Sequence[Any], targets: Sequence[Any], **attrs: Any) -> None:
        mutation.update(op, operands, [x for x in targets if x is not None], **attrs)

    @staticmethod
    def _write_rows(op: Any, operands: Sequence[Any], targets: Sequence[Any], **attrs: Any) -> None:
        """`_write` for an op that leaves alone each row whose gradient is zero, as those of a sparse one mostly are."""
        update = update_rows if is_read_sparsely(targets[0]) else mutation.update
        update(op, operands, [x for x in targets if x is not None], **attrs)

    def _append_optimize_op(self, block: Any, param_and_grad: Any) -> Any:
        param, grad = param_and_grad
        self._update(param, grad, self._create_param_lr(param_and_grad), *self._held[param.name])

    def _finish_update(self, block: Any, parameters_and_grads: Pairs) -> None:
        """A hook for subclasses, called after each group's updates."""

    def append_regularization_ops(self, parameters_and_grads: Pairs, regularization: Any = None) -> Pairs:
        """Add to each gradient the term of its parameter's own regularizer, or else of `regularization`."""
        pairs = []
        for param, grad in parameters_and_grads:
            regularizer = getattr(param, "regularizer", None) or regularization
            if regularizer is not None and grad is not None:
                grad = grad + regularizer(self._master_weights.get(param.name, param), grad, None)
            pairs.append((param, grad))
        return pairs

    def _create_optimization_pass(self, parameters_and_grads: Pairs, param_group_idx: int = 0) -> None:
        pairs = [pair for pair in parameters_and_grads if pair[1] is not None and not pair[0].stop_gradient]
        params = [param for param, _ in pairs]
        pending.end_backward()  # on a device, clipping runs apart from the first step's making of state
        self._refresh_rate(params)
        self._create_accumulators(None, params)
        # A subclass may do anything between two updates, so only the exact classes that say so are put off.
        with updates.together() if vars(type(self)).get("_joins_updates") else contextlib.nullcontext():
            for pair in pairs:
                self._append_optimize_op(None, pair)
        self._finish_update(None, pairs)

    def _apply_optimize(
        self, loss: Any, startup_program: Any, params_grads: Pairs, param_group_idx: int = 0
    ) -> list[Any]:
        group = self._groups()[param_group_idx]
        with self._settings_of(group), using(grad_enabled=False, autocast=None), stage("optimize") as recorded:
            clip = group.get("grad_clip", self._grad_clip) or program_clip()
            params_grads = params_grads if clip is None else clip(params_grads)
            grouped = "weight_decay" in group and "weight_decay" not in self._settings
            regularizer = _regularizer(group["weight_decay"]) if grouped else self.regularization
            self._create_optimization_pass(self.append_regularization_ops(params_grads, regularizer), param_group_idx)
        pending.end_step()
        return recorded

    def step(self) -> None:
        """Update each parameter that has a gradient.

        >>> weight = paddle.create_parameter([1], "float32", is_bias=True)
        >>> (3 * weight).backward()
        >>> paddle.optimizer.SGD(0.5, [weight]).step()
        >>> weight.tolist()
        [-1.5]
        """
        for index, group in enumerate(self._groups()):
            self._apply_optimize(None, None, _with_gradients(group["params"]), index)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Forget the gradients. With `set_to_zero` they read as zeros, and momentum still moves their parameters."""
        for group in self._groups():
            for param in group["params"]:
                clear_grad(param, set_to_zero)

    clear_gradients = clear_grad

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
        callbacks: Callable[..., Any] | None = None,
    ) -> Pairs:
        """Pairs of parameter and gradient: added to the Program of `loss`, or else left by `loss.backward()`."""
        params = parameters or self._parameters() or None
        if not loss.is_symbolic:
            skipped = {getattr(x, "name", x) for x in no_grad_set or ()}
            return _with_gradients(param for param in params or () if not skipped or param.name not in skipped)
        from paddle.static.backward import append_backward  # static mode loads on first use

        return append_backward(loss, params, no_grad_set, callbacks)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Clip, regularize and apply the gradients."""
        groups = self._groups()
        owners = {param: index for index, group in enumerate(groups) for param in group["params"]}
        shares: list[Pairs] = [[] for _ in groups]
        for pair in params_grads:
            shares[owners.get(pair[0], 0)].append(pair)
        return [op for index, pairs in enumerate(shares) for op in self._apply_optimize(None, None, pairs, index)]

    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> tuple[list[Any], Pairs]:
        """`backward`, then `apply_gradients`. Returns the operations added to a Program, and the pairs."""
        if not isinstance(loss, Tensor):
            raise ArgumentError(f"minimize: the loss must be a Tensor, not {type(loss).__name__}")
        with home_of(loss, startup_program):
            pairs = self.backward(loss, startup_program, parameters, no_grad_set)
            return self.apply_gradients(pairs), pairs


def _with_gradients(params: Iterable[Tensor]) -> Pairs:
    return [(param, grad) for param in params if not param.stop_gradient and (grad := grad_of(param)) is not None]


def _stem(key: str) -> str:
    """A saved tensor's name without its last number and its master weight's, which only count the optimizers before."""
    return re.sub(r"(?<=_fp32_master_)\d+|(?<=_)\d+$", "", str(key))


def _prefixes(key: str) -> list[str]:
    """The names of the parameters that a saved tensor could belong to."""
    return [key[: found.start()] for found in re.finditer("_", key)]


def _saved(state: dict[str, Any], keys_by_stem: dict[str, str], label: str) -> Any:
    for key in (label, f"{label.rpartition('_')[0]}_0"):
        if key in state:
            return state[key]
    if _stem(label) in keys_by_stem:
        return state[keys_by_stem[_stem(label)]]
    raise ArgumentError(
        f"the optimizer's saved state has no {label}; it is keyed by generated parameter names, so build the "
        "model as the saving process did, or under paddle.utils.unique_name.guard()"
    )


def _restore(tensor: Tensor, value: Any) -> None:
    value = value if isinstance(value, Tensor) else constant(value)
    if value.spec.size != tensor.spec.size:
        raise ArgumentError(f"{tensor.name} has shape {list(tensor.dims)}, but its saved value has {list(value.dims)}")
    mutation.store(tensor, reshape(ew.to(value, tensor.dtype), shape=tensor.dims))
