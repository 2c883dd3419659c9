"""Building a library of ops, through setuptools."""

from __future__ import annotations

import hashlib
import os
import re
import sysconfig
import tempfile
import types
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import filelock
import platformdirs
import setuptools
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, PlatformError

from paddle.sysconfig import get_include
from paddle.utils.cpp_extension.extension_utils import IS_WINDOWS, functions_of
from yuloh.compiler.cache import is_trusted

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
# Each library must keep its own copy of what the header defines.
_FLAGS = ["/std:c++17", "/EHsc", "/utf-8", "/Zc:preprocessor"] if IS_WINDOWS else ["-std=c++17", "-fvisibility=hidden"]
_FLAGS += [] if IS_WINDOWS else ["-Wno-sign-compare"]
_SUFFIX = "_pd_"
_MODULE = '''"""The ops of the library beside this file."""

import os

from paddle.utils.cpp_extension.extension_utils import functions_of

globals().update(functions_of(os.path.join(os.path.dirname(os.path.abspath(__file__)), {!a})))
'''


def _read_by(sources: Iterable[str], folders: Sequence[str]) -> list[Path]:
    """The sources, and the headers in `folders` or beside them that they include."""
    found = [Path(source).resolve() for source in sources]
    for path in found:
        for name in _INCLUDE.findall(path.read_bytes()):
            places = [Path(folder, os.fsdecode(name)).resolve() for folder in (str(path.parent), *folders)]
            found += [header for header in places if header.is_file() and header not in found]
    return found


def CppExtension(sources: Sequence[str], *args: Any, **kwargs: Any) -> setuptools.Extension:
    """What `setup` builds. CUDA sources are left out, so each op runs its kernel for the CPU.

    `extra_compile_args` is a list, or a dictionary with the list for C++ under "cxx".
    """
    sources = list(map(os.fspath, sources))
    if left_out := [source for source in sources if source.endswith(".cu")]:
        warnings.warn(f"ops in C++ run on the CPU, so these are not built: {', '.join(left_out)}", stacklevel=2)
    if not (sources := [source for source in sources if source not in left_out]):
        raise ValueError("an extension needs a C++ source, with a kernel for the CPU")
    flags = kwargs.get("extra_compile_args") or []
    flags = flags.get("cxx", []) if isinstance(flags, dict) else flags
    kwargs["extra_compile_args"] = [*_FLAGS, *[flag for flag in flags if flag != "-DPADDLE_WITH_CUDA"]]
    kwargs["include_dirs"] = folders = [get_include(), *map(os.fspath, kwargs.get("include_dirs") or [])]
    searched = [*folders, *[flag[2:] for flag in flags if flag[:2] in ("-I", "/I")]]
    kwargs["depends"] = [*kwargs.get("depends", []), *map(str, _read_by(sources, searched))]
    name = kwargs.pop("name", None) or Path(sources[0]).stem
    return setuptools.Extension(name, sources, *args, **{"language": "c++"} | kwargs)


CUDAExtension = CppExtension


class BuildExtension(build_ext):  # type: ignore[misc]
    """Builds each extension as a plain library, with a module of the extension's name that loads it."""

    @classmethod
    def with_options(cls, **options: Any) -> type[BuildExtension]:
        """Paddle's options only choose the library's file name and folder, which its module knows."""
        return cls

    def get_export_symbols(self, ext: setuptools.Extension) -> list[str]:
        return []

    def get_ext_filename(self, fullname: str) -> str:
        return str(super().get_ext_filename(fullname + _SUFFIX))

    def _modules(self) -> dict[Path, str]:
        """The path of each, with its library's name."""
        libraries = [(Path(self.get_ext_fullpath(each.name)), each.name.rpartition(".")[2]) for each in self.extensions]
        return {library.with_name(f"{name}.py"): library.name for library, name in libraries}

    def run(self) -> None:
        super().run()
        for module, library in self._modules().items():
            module.write_text(_MODULE.format(library))

    def get_outputs(self) -> list[str]:
        return [*super().get_outputs(), *map(str, self._modules())]


def setup(**attr: Any) -> None:
    """`setuptools.setup` for one extension. Once it is installed, its ops are the functions of the module `name`."""
    extensions = attr.get("ext_modules")
    extensions = list(extensions) if isinstance(extensions, (list, tuple)) else [extensions]
    if "name" not in attr or len(extensions) != 1 or not isinstance(extensions[0], setuptools.Extension):
        raise ValueError("setup: it needs a name, and one CppExtension as ext_modules")
    extensions[0].name = attr["name"]
    commands = {"build_ext": BuildExtension, **attr.get("cmdclass", {})}
    setuptools.setup(**{"py_modules": [], **attr, "ext_modules": extensions, "cmdclass": commands, "zip_safe": False})


def get_build_directory(verbose: bool = False) -> str:
    """Where `load` builds by default: `PADDLE_EXTENSION_DIR`, or else a folder in the user's cache."""
    folder = Path(os.environ.get("PADDLE_EXTENSION_DIR") or Path(platformdirs.user_cache_dir("yuloh"), "extensions"))
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return str(folder)


def _build(extension: setuptools.Extension, library: Path, verbose: bool) -> None:
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        command = BuildExtension(setuptools.Distribution({"ext_modules": [extension]}))
        command.build_lib = command.build_temp = folder
        command.ensure_finalized()
        if verbose:
            print(f"Compiling {', '.join(extension.sources)} with {' '.join(extension.extra_compile_args)}")
        try:
            command.run()
        except (CCompilerError, PlatformError) as error:
            raise RuntimeError(f"load: {extension.name} does not build: {error}") from None
        built = Path(command.get_ext_fullpath(extension.name))
        built.chmod(0o755)
        built.replace(library)


def load(
    name: str,
    sources: Sequence[str],
    extra_cxx_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[str] | None = None,
    extra_library_paths: Sequence[str] | None = None,
    build_directory: str | None = None,
    verbose: bool = False,
) -> types.ModuleType:
    """A module with a function for each op that `sources` define. They are built again when they or a header change."""
    if not name.isidentifier():
        raise ValueError(f"load: the name must be that of a module, not {name!r}")
    options = {
        "extra_compile_args": list(extra_cxx_cflags or []),
        "extra_link_args": list(extra_ldflags or []),
        "include_dirs": list(map(os.path.abspath, extra_include_paths or [])),
        "library_dirs": list(map(os.path.abspath, extra_library_paths or [])),
    }
    extension = CppExtension(list(map(os.path.abspath, sources)), name=name, **options)
    tools = [os.environ.get(key) for key in ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS")]
    contents = [Path(path).read_bytes() for path in extension.depends]
    digest = hashlib.sha256(repr((sysconfig.get_platform(), options, tools, contents)).encode()).hexdigest()[:16]
    library = Path(build_directory or get_build_directory(), f"{name}-{digest}.{'dll' if IS_WINDOWS else 'so'}")
    library.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(library.with_name(f"{name}.lock")):
        if not library.exists() or not is_trusted(library.stat()):
            _build(extension, library, verbose)
    module = types.ModuleType(name)
    vars(module).update(functions_of(str(library)), __file__=str(library))
    return module
