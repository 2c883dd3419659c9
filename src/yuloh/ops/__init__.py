"""Every op, once, by subject. Import the subject: `from yuloh.ops import elementwise as ew, reduce`.

The subjects that the tape and the operators need are loaded here; `load_all` completes the registry.
"""

import importlib
import pkgutil

from yuloh.ops import creation, elementwise, movement, operators, reduce, subscript  # noqa: F401


def load_all() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
