"""Marking a function or layer as one that only serves."""

from __future__ import annotations

import functools
from typing import Any

import paddle
from paddle.base.arguments import one_of
from paddle.nn.layer.layers import Layer


def inference(
    function: Any = None,
    cache_static_model: bool = False,
    save_model_dir: str | None = None,
    memory_pool_init_size_mb: int = 1000,
    precision_mode: str = "float32",
    switch_ir_optim: bool = True,
    switch_ir_debug: bool = False,
    enable_cinn: bool = False,
    with_trt: bool = False,
    trt_precision_mode: str = "float32",
    trt_use_static: bool = False,
    collect_shape: bool = False,
    enable_new_ir: bool = False,
    exp_enable_use_cutlass: bool = False,
    delete_pass_lists: Any = None,
    skip_prune_program: bool = False,
) -> Any:
    """Decorate a function, or convert a layer, to run as a whole graph in `precision_mode`, with no gradients.

    The other options tune Paddle's predictor and its cache on disk, and change no result.
    """
    one_of("inference", "precision_mode", precision_mode, ["float32", "float16", "bfloat16"])
    if with_trt:
        raise NotImplementedError("inference: yuloh does not use TensorRT")
    if function is None:
        return functools.partial(inference, precision_mode=precision_mode)
    if isinstance(function, Layer):
        function.forward = inference(function.forward, precision_mode=precision_mode)  # type: ignore[method-assign]
        return function
    captured, narrow = paddle.jit.to_static(function, full_graph=True), precision_mode != "float32"

    @functools.wraps(function)
    def serve(*args: Any, **kwargs: Any) -> Any:
        with paddle.no_grad(), paddle.amp.auto_cast(narrow, dtype=precision_mode if narrow else "float16"):
            if args and isinstance(args[0], Layer) and not hasattr(function, "__self__"):
                return captured.__get__(args[0], type(args[0]))(*args[1:], **kwargs)
            return captured(*args, **kwargs)

    serve._serves_only = True  # type: ignore[attr-defined]
    return serve


def is_inference_mode(function: Any) -> bool:
    """Whether the function or layer has been through `inference`."""
    return hasattr(function.forward if isinstance(function, Layer) else function, "_serves_only")
