"""Saving and loading in the folders of Paddle 1.x: a file for each tensor, or one for all in order of name."""

from __future__ import annotations

import os
from typing import Any

from paddle import static
from paddle.fluid.reader import DataLoader as DataLoader
from paddle.fluid.reader import PyReader as PyReader
from paddle.reader import batch, buffered, cache, chain, compose, firstn, map_readers, shuffle, xmap_readers  # noqa: F401
from paddle.static.io import _inference_graph, is_parameter, load_vars, save_vars
from paddle.static.io import is_persistable as is_persistable
from yuloh.formats import files, model


def save_params(executor: Any, dirname: Any, main_program: Any = None, filename: str | None = None) -> None:
    """Write the parameters."""
    save_vars(executor, dirname, main_program, None, is_parameter, filename)


def load_params(executor: Any, dirname: Any, main_program: Any = None, filename: str | None = None) -> None:
    """Read the parameters."""
    load_vars(executor, dirname, main_program, None, is_parameter, filename)


def save_persistables(executor: Any, dirname: Any, main_program: Any = None, filename: str | None = None) -> None:
    """Write the parameters and the optimizer's state."""
    save_vars(executor, dirname, main_program, filename=filename)


def load_persistables(executor: Any, dirname: Any, main_program: Any = None, filename: str | None = None) -> None:
    """Read the parameters and the optimizer's state."""
    load_vars(executor, dirname, main_program, filename=filename)


def _prefix(dirname: Any, model_filename: str | None) -> str:
    return os.path.join(dirname, os.path.splitext(model_filename or "__model__")[0])


def save_inference_model(
    dirname: Any,
    feeded_var_names: list[str],
    target_vars: Any,
    executor: Any,
    main_program: Any = None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    export_for_deployment: bool = True,
) -> list[str]:
    """Write the model into a folder, in today's format. A name that is not given is that of a `.json` or `.pdiparams`.

    `export_for_deployment` is a hint.
    """
    program = main_program or static.default_main_program()
    targets = list(target_vars) if isinstance(target_vars, (list, tuple)) else [target_vars]
    feeds = list(map(program.global_block().var, feeded_var_names))
    prefix = _prefix(dirname, model_filename)
    written = model.model_files(_inference_graph(program, feeds, targets, bound=True), prefix)
    # A program that Paddle 1 left under the name must not meet the new weights.
    written = {os.path.join(dirname, "__model__"): None} | written if model_filename is None else written
    for name, suffix in ((params_filename, ".pdiparams"), (model_filename, ".json")):
        content = written.pop(prefix + suffix)
        written[prefix + suffix], path = None, prefix + suffix if name is None else os.path.join(dirname, name)
        written.pop(path, None)  # so that the program comes last
        written[path] = content
    files.save(written)
    return [target.name for target in targets]


def load_inference_model(
    dirname: Any, executor: Any, model_filename: str | None = None, params_filename: str | None = None
) -> list[Any]:
    """The program, its feeds' names and its outputs, from a folder of Paddle 1.x or of `save_inference_model`."""
    stem = os.path.basename(_prefix(dirname, model_filename))

    def present(*names: str | None) -> str | None:
        return next((name for name in names if name and os.path.isfile(os.path.join(dirname, name))), None)

    program = present(f"{stem}.json") or model_filename or "__model__"
    # Format 1 names the weights after the program, whatever `params_filename` was, and leaves Paddle 1's files.
    named_after = present(f"{stem}.pdiparams")
    is_left_over = program == f"{stem}.json" and present(model_filename or "__model__") not in (None, program)
    weights = (None if is_left_over else present(params_filename)) or named_after or params_filename
    return static.load_inference_model(dirname, executor, model_filename=program, params_filename=weights)
