"""Data types, random state, modes and files."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.autograd": "grad no_grad is_grad_enabled set_grad_enabled",
        "paddle.base": "core CPUPlace CUDAPinnedPlace CUDAPlace CustomPlace XPUPlace ParamAttr get_flags set_flags",
        "paddle.base.framework": """
            EagerParamBase Parameter Program Variable _current_expected_place _current_expected_place_ _get_paddle_place
            convert_np_dtype_to_dtype_ dygraph_only in_dygraph_mode in_dynamic_mode in_dynamic_or_pir_mode in_pir_mode
            use_pir_api _dygraph_tracer _no_check_dy2st_diff _create_tensor Block
        """,
        "paddle.base.dygraph": "base",
        "paddle.base.ir_graphs": "IrGraph",
        "paddle.base.layer_helper": "LayerHelper",
        "paddle.framework.dtype": "get_default_dtype set_default_dtype",
        "paddle.framework.io": "async_save clear_async_save_task_queue load save",
        "paddle.framework.random": "seed",
        "paddle.pir.core": "switch_main_program switch_startup_program",
        "paddle.static.io": "is_parameter is_persistable",
        "paddle.static.mode": "disable_static enable_static",
    },
)
