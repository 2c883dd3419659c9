"""Where a compiler finds what ops in C++ need."""

from pathlib import Path


def get_include() -> str:
    """The folder that holds `paddle/extension.h`."""
    return str(Path(__file__).with_name("include"))


def get_lib() -> str:
    """A folder to search for libraries. There is none in it, since the header needs none."""
    return str(Path(__file__).with_name("libs"))
