"""Optional dependencies."""

import importlib
from types import ModuleType


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import a module, or say which package to install."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        package = {"cv2": "opencv-python"}.get(module_name, module_name.partition(".")[0])
        raise ImportError(err_msg or f"this needs {module_name}; install it with `pip install {package}`") from error
