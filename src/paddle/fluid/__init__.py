"""The API of Paddle 1.x, so that programs written from 2018 to 2022 run. Declaring an input enters static mode."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.base": """
            BuildStrategy CPUPlace CUDAPinnedPlace CUDAPlace CompiledProgram Executor LoDTensor ParamAttr Program Scope
            Tensor Variable WeightNormParamAttr XPUPlace cpu_places cuda_places default_main_program
            default_startup_program device_guard get_flags global_scope gradients in_dygraph_mode is_compiled_with_cuda
            is_compiled_with_xpu name_scope program_guard scope_guard set_flags
        """,
        "paddle.fluid.compiler": "ExecutionStrategy ParallelExecutor",
        "paddle.fluid.data_feeder": "DataFeeder create_lod_tensor create_random_int_lodtensor",
        "paddle.fluid.dygraph": "disable_dygraph enable_dygraph",
        "paddle.fluid.input": "data",
        "paddle.nn.functional": "one_hot",
        "paddle.static": "load load_program_state save set_program_state",
        "paddle.utils": "require_version",
        "paddle.static.nn": "embedding",
    },
)
