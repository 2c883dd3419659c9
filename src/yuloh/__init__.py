"""The engine behind `import paddle`. Only `__version__` and the module `yuloh.plugin` are public."""

from yuloh._clash import refuse_clash as _refuse_clash

__version__ = "0.1.0"
__all__ = ["__version__"]

_refuse_clash()
