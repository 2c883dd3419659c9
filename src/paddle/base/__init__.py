"""The layer under Paddle's public API, as far as programs reach into it."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.base.places": "CPUPlace CUDAPinnedPlace CUDAPlace CustomPlace XPUPinnedPlace XPUPlace",
        "paddle.base.framework": "get_flags set_flags in_dygraph_mode in_pir_mode",
        "paddle.device": "is_compiled_with_cinn is_compiled_with_cuda is_compiled_with_rocm is_compiled_with_xpu",
        "paddle.utils": "require_version",
        "paddle.nn.param_attr": "ParamAttr",
        "paddle.static": """
            BuildStrategy CompiledProgram Executor Program Variable WeightNormParamAttr append_backward cpu_places
            cuda_places default_main_program default_startup_program device_guard global_scope gradients name_scope
            program_guard scope_guard xpu_places
        """,
        "paddle.static.mode": "disable_dygraph disable_imperative enable_dygraph enable_imperative",
        "paddle.base.core": "DenseTensor LoDTensor Scope Tensor",
        "paddle.fluid": "DataFeeder create_lod_tensor create_random_int_lodtensor",
    },
)
