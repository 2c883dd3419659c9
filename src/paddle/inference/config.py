"""Which model a predictor runs, and how."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable
from typing import Any

from paddle.inference.enums import PrecisionType
from yuloh.core import plugins
from yuloh.formats.files import in_memory
from yuloh.formats.model import Model, locate, read_model

PathLike = str | os.PathLike[str]


def _switch(name: str, value: Any = None) -> Callable[..., None]:
    """A method that sets a hint: to `value`, or else to its argument."""

    def method(self: Config, x: Any = True, *more: Any, **options: Any) -> None:
        self._hints[name] = x if value is None else value

    method.__doc__ = "A hint for Paddle's own optimizer and kernels. It is remembered, and changes no result."
    return method


def _hint(name: str, default: Any = False) -> Callable[..., Any]:
    return lambda self: self._hints.get(name, default)


class PassBuilder:
    """A list of the names of Paddle's passes. yuloh's compiler has its own, so the list changes no result."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def all_passes(self) -> list[str]:
        return list(self._names)

    def set_passes(self, passes: list[str]) -> None:
        self._names = list(passes)

    def append_pass(self, name: str) -> None:
        self._names.append(name)

    def insert_pass(self, index: int, name: str) -> None:
        self._names.insert(index, name)

    def delete_pass(self, name: str) -> None:
        self._names = [other for other in self._names if other != name]


class Config:
    """Takes a program and its weights; a folder and the prefix of those in it; a folder; or another `Config`."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, *paths: PathLike | Config) -> None:
        self._folder = self._program = self._weights = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._threads: int | None = None
        self._narrow: str | None = None
        self._profile = False
        self._hints: dict[str, Any] = {}
        self._passes = PassBuilder()
        if paths and isinstance(paths[0], Config):
            vars(self).update(copy.deepcopy(vars(paths[0])))
        elif paths:
            self.set_model(*paths)  # type: ignore[arg-type]

    def set_model(self, model: PathLike, params: PathLike | None = None) -> None:
        self._buffers = None
        if params is None:
            self._folder, self._program, self._weights = os.fspath(model), "", ""
        elif os.path.isdir(model):
            self._program, self._weights = map(os.fspath, locate(os.path.join(model, params)))
        else:
            self._program, self._weights = os.fspath(model), os.fspath(params)

    def set_model_buffer(self, model: bytes | str, model_size: int, params: bytes, params_size: int) -> None:
        """Take the contents of the two files, as after decrypting them."""
        program = model.encode() if isinstance(model, str) else bytes(model)
        self._buffers = (program[:model_size], bytes(params or b"")[:params_size])

    def set_prog_file(self, path: PathLike) -> None:
        self._program = os.fspath(path)

    def set_params_file(self, path: PathLike) -> None:
        self._weights = os.fspath(path)

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._weights

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def _read(self) -> Model:
        if self._buffers is not None:
            return read_model(*map(in_memory, self._buffers, ("the model buffer", "the params buffer")))
        if self._program:
            return read_model(self._program, self._weights)
        if not self._folder:
            raise ValueError("the Config names no model; pass it the paths of the program and of its weights")
        return read_model(*locate(self._folder))

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """The most threads that one run uses. Without this call, it uses every core that the process may."""
        self._threads = max(int(threads), 1)

    def cpu_math_library_num_threads(self) -> int:
        return self._threads or 1

    def enable_onednn_bfloat16(self) -> None:
        """Hold the weights of matrix products and convolutions as bfloat16, which rounds them."""
        self._narrow = "bfloat16"

    def enable_onednn_int8(self, op_types: Any = None) -> None:
        """Hold those weights as int8, which rounds them."""
        if op_types:
            raise NotImplementedError("int8 weights apply to every matrix product and convolution; pass no op types")
        self._narrow = "int8"

    def onednn_int8_enabled(self) -> bool:
        return self._narrow == "int8"

    def enable_profile(self) -> None:
        """Print where the time of each run goes."""
        self._profile = True

    def _stay_on_cpu(self, device: str) -> None:
        warnings.warn(f"the predictor cannot use {device}, so it runs on the CPU", stacklevel=3)

    def enable_use_gpu(self, memory_pool_init_size_mb: int, device_id: int = 0, precision_mode: Any = Float32) -> None:
        """Run on a GPU, with products in the given precision. Without one it warns, as Paddle's CPU build does."""
        self._hints |= {"pool": memory_pool_init_size_mb, "gpu_id": device_id}
        if "gpu" not in plugins.kinds():
            self._stay_on_cpu(f"a GPU ({plugins.cuda_problem()})")
            return
        plugins.device("gpu", device_id)
        precisions = {"Float32": None, "Half": "float16", "Bfloat16": "bfloat16"}
        if precision_mode.name not in precisions:
            raise NotImplementedError(
                f"enable_use_gpu: takes a precision among {list(precisions)}, not {precision_mode}"
            )
        self._hints |= {"gpu": True, "gpu_precision": precisions[precision_mode.name]}

    def enable_xpu(self, *sizes: Any, **options: Any) -> None:
        self._stay_on_cpu("an XPU")

    def enable_custom_device(self, device_type: str, device_id: int = 0, precision: Any = Float32) -> None:
        self._stay_on_cpu(f"the device {device_type!r}")

    def enable_tensorrt_engine(self, *sizes: Any, **options: Any) -> None:
        self._stay_on_cpu("TensorRT")

    def pass_builder(self) -> PassBuilder:
        return self._passes

    def delete_pass(self, name: str) -> None:
        self._passes.delete_pass(name)

    def summary(self) -> str:
        model = "in memory" if self._buffers else self._program or self._folder
        rows = {"model": model, "params": self._weights, "threads": self._threads or "all", **self._hints}
        return "\n".join(f"{name:<24}{value}" for name, value in rows.items())

    enable_mkldnn = enable_onednn = _switch("onednn", True)
    disable_mkldnn = disable_onednn = _switch("onednn", False)
    mkldnn_enabled = onednn_enabled = _hint("onednn", True)
    enable_mkldnn_bfloat16, enable_mkldnn_int8 = enable_onednn_bfloat16, enable_onednn_int8
    mkldnn_int8_enabled = onednn_int8_enabled
    disable_mkldnn_fc_passes = disable_onednn_fc_passes = _switch("onednn_fc_passes", False)
    set_mkldnn_cache_capacity = set_onednn_cache_capacity = _switch("onednn_cache_capacity")
    set_mkldnn_op = set_onednn_op = _switch("onednn_ops")
    set_bfloat16_op = _switch("bfloat16_ops")
    switch_ir_optim, ir_optim = _switch("ir_optim"), _hint("ir_optim", True)
    enable_new_ir, new_ir_enabled = _switch("new_ir"), _hint("new_ir")
    disable_glog_info, glog_info_disabled = _switch("quiet", True), _hint("quiet")
    switch_use_feed_fetch_ops, use_feed_fetch_ops_enabled = _switch("feed_fetch_ops"), _hint("feed_fetch_ops")
    switch_specify_input_names, specify_input_name = _switch("input_names"), _hint("input_names")
    disable_gpu, use_gpu, use_xpu = _switch("gpu", False), _hint("gpu"), _hint("xpu")
    gpu_device_id, memory_pool_init_size_mb = _hint("gpu_id", 0), _hint("pool", 100)
    fraction_of_gpu_memory_for_pool = _hint("gpu_fraction", 0.0)
    set_xpu_device_id, xpu_device_id = _switch("xpu_id"), _hint("xpu_id", 0)
    tensorrt_engine_enabled = _hint("tensorrt")
    set_trt_dynamic_shape_info = _switch("tensorrt_shapes", True)
    enable_memory_optim = _switch("memory_optim")
    enable_new_executor = _switch("new_executor")
    enable_cinn = _switch("cinn", True)
    enable_custom_passes = _switch("custom_passes")
    enable_low_precision_io = _switch("low_precision_io")
    enable_save_optim_model = _switch("save_optim_model")
    use_optimized_model = _switch("use_optimized_model")
    set_optim_cache_dir = _switch("optim_cache_dir")
    set_optimization_level = _switch("optimization_level")
    switch_ir_debug = _switch("ir_debug")
    exp_disable_mixed_precision_ops = _switch("full_precision_ops")
