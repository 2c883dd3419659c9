"""Capturing Python as a graph, and saving and loading models."""

from paddle._lazy import lazy_attributes

__all__ = [
    "TranslatedLayer",
    "enable_to_static",
    "ignore_module",
    "load",
    "not_to_static",
    "save",
    "set_code_level",
    "set_verbosity",
    "to_static",
]

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.jit.api": "enable_to_static set_code_level set_verbosity to_static",
        "paddle.jit.marker": "ignore_module not_to_static",
        "paddle.jit.saving": "load save",
        "paddle.jit.translated_layer": "TranslatedLayer",
    },
)
