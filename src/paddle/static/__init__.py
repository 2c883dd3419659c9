"""Static graphs: Programs that are built once and run many times."""

from paddle._lazy import lazy_attributes

_HOMES = {
    "paddle.nn.param_attr": "WeightNormParamAttr",
    "paddle.nn.parameters": "create_parameter",
    "paddle.pir.core": "Program default_main_program default_startup_program program_guard",
    "paddle.pir.scope": "Scope global_scope scope_guard",
    "paddle.pir.value": "Variable",
    "paddle.static.averaging": "ExponentialMovingAverage",
    "paddle.static.backward": "append_backward gradients",
    "paddle.static.callbacks": "Print py_func",
    "paddle.static.environment": "cpu_places cuda_places device_guard name_scope xpu_places",
    "paddle.static.executor": "BuildStrategy CompiledProgram Executor",
    "paddle.static.input": "create_global_var data setitem",
    "paddle.static.input_spec": "InputSpec",
    "paddle.static.io": """
        deserialize_persistables deserialize_program load load_from_file load_inference_model load_program_state
        normalize_program save save_inference_model save_to_file serialize_persistables serialize_program
        set_program_state
    """,
    "paddle.static.metrics": "accuracy auc",
}
__getattr__ = lazy_attributes(
    __name__,
    _HOMES
    | {
        "paddle.static.io": f"{_HOMES['paddle.static.io']} is_persistable load_vars save_vars",
        "paddle.base.framework": "Parameter",
    },
)
__all__ = sorted(" ".join(_HOMES.values()).split())
