"""Saving and loading in the folders of Paddle 1.x: a file for each tensor, or one for all in order of name."""

from __future__ import annotations

import os
from typing import Any

from paddle import static
from paddle.fluid.reader import DataLoader as DataLoader
from paddle.fluid.reader import PyReader as PyReader
from paddle.reader import batch, buffered, cache, chain, compose, firstn, map_readers, shuffle, xmap_readers  # noqa: F401
from paddle.static.io import is_parameter, load_vars, save_vars
from paddle.static.io import is_persistable as is_persistable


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
    """Write the model into a folder in today's format: `.json` and `.pdiparams`, named after `model_filename`."""
    program = main_program or static.default_main_program()
    targets = list(target_vars) if isinstance(target_vars, (list, tuple)) else [target_vars]
    feeds = list(map(program.global_block().var, feeded_var_names))
    static.save_inference_model(_prefix(dirname, model_filename), feeds, targets, executor, program=program)
    return [target.name for target in targets]


def load_inference_model(
    dirname: Any, executor: Any, model_filename: str | None = None, params_filename: str | None = None
) -> list[Any]:
    """The program, its feeds' names and its outputs, from a folder of Paddle 1.x or of `save_inference_model`."""
    if os.path.exists(f"{_prefix(dirname, model_filename)}.json"):
        return static.load_inference_model(_prefix(dirname, model_filename), executor)
    return static.load_inference_model(
        dirname, executor, model_filename=model_filename or "__model__", params_filename=params_filename
    )
