"""Saving and loading checkpoints."""

from __future__ import annotations

import io
import logging
import os
import pickle
from concurrent.futures import Future
from functools import partial
from typing import IO, Any

import numpy as np

from paddle.base.arguments import check_options
from paddle.base.core import DenseTensor
from paddle.base.framework import EagerParamBase  # noqa: F401  PaddleNLP patches it through this module.
from paddle.base.places import placed
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, from_array, to_array
from yuloh.formats import background, checkpoints, files, records, safetensors

Target = str | os.PathLike[str] | IO[bytes]


def _is_program(value: Any) -> bool:
    return hasattr(type(value), "global_block")


def _content(obj: Any, path: Any, protocol: int, configs: dict[str, Any]) -> files.Content:
    check_options("paddle.save", configs, "use_binary_format pickle_protocol safetensors")
    protocol = configs.get("pickle_protocol") or protocol
    if not isinstance(configs.get("use_binary_format", False), bool):
        raise TypeError(f"use_binary_format must be a bool, not {configs['use_binary_format']!r}")
    if protocol not in (2, 3, 4) or not isinstance(protocol, int):
        raise ValueError(f"protocol must be 2, 3 or 4, not {protocol!r}")
    if _is_program(obj):
        from paddle.static.io import program_bytes  # static mode loads on first use

        return program_bytes(obj)
    if configs.get("use_binary_format"):
        obj = obj._held() if isinstance(obj, DenseTensor) else obj
        if not isinstance(obj, Tensor):
            raise NotImplementedError(f"use_binary_format=True saves one tensor, not a {type(obj).__name__}")
        return partial(records.write_records, tensors=[obj])
    # The data of static mode has no name, and is stored as a bare array.
    obj = checkpoints.convert_all(
        obj, lambda x: isinstance(x, DenseTensor), lambda x: checkpoints.stored_array(x._held())
    )
    if configs.get("safetensors", str(path).endswith(".safetensors")):
        if not isinstance(obj, dict) or not all(isinstance(x, (Tensor, np.ndarray)) for x in obj.values()):
            raise TypeError("a safetensors file holds a flat dict of tensors and nothing else")
        tensors = {key: x if isinstance(x, Tensor) else from_array(x) for key, x in obj.items()}
        return partial(safetensors.write_safetensors, tensors=tensors)
    if checkpoints.holds(obj, lambda item: hasattr(type(item), "named_sublayers")):
        raise ValueError("a Layer cannot be saved as it is; save layer.state_dict(), or export it with paddle.jit.save")
    return partial(checkpoints.write_checkpoint, value=obj, protocol=protocol)


def save(obj: Any, path: Target, protocol: int = 4, **configs: Any) -> None:
    """Write a state dict, or any nest of tensors and plain values. A save that fails leaves the old file as it was.

    A path that ends in `.safetensors`, or `safetensors=True`, writes that format. `use_binary_format=True` writes
    one tensor as a raw record.

    >>> import io
    >>> buffer = io.BytesIO()
    >>> paddle.save({"weight": paddle.ones([2]), "epoch": 3}, buffer)
    >>> state = paddle.load(io.BytesIO(buffer.getvalue()))
    >>> state["weight"].tolist(), state["epoch"]
    ([1.0, 1.0], 3)
    """
    if isinstance(path, (str, os.PathLike)):
        if not os.path.basename(path) or os.path.isdir(path):
            raise ValueError(f"{os.fspath(path)!r} is a folder; paddle.save needs the path of a file")
        files.save({path: _content(obj, path, protocol, configs)})
    elif isinstance(path, io.IOBase) or hasattr(path, "write"):
        files.write(path, _content(obj, "", protocol, configs))
    else:
        raise ValueError(f"paddle.save writes to a path or a binary stream, not to a {type(path).__name__}")


def save_together(objects: dict[str, Any]) -> None:
    """`save` each object at its path, all or none. List last the file that a load cannot do without."""
    files.save({path: _content(obj, path, 4, {}) for path, obj in objects.items()})


def async_save(obj: Any, path: Target, protocol: int = 4, sync_other_task: bool = False, **configs: Any) -> None:
    """`save` a copy of the tensors as they are now, in a thread. A later save or load of the file waits for it."""
    if not isinstance(obj, (dict, Tensor)):
        raise TypeError(f"async_save takes a dict or a tensor, not a {type(obj).__name__}")
    if sync_other_task:
        clear_async_save_task_queue()
    copied = checkpoints.convert_all(
        obj,
        lambda x: isinstance(x, (Tensor, np.ndarray)),
        lambda x: _tensor(to_array(x), x.name, x.dtype) if isinstance(x, Tensor) else x.copy(),
    )

    def report(saving: Future[None]) -> None:
        """The caller may never wait for the queue."""
        if error := saving.exception():
            logging.getLogger("paddle").error("async_save did not write %s: %s", path, error)

    # The working folder may change before the thread comes to it.
    file = os.path.join(os.getcwd(), path) if isinstance(path, (str, os.PathLike)) else None
    background.submit(partial(save, copied, file or path, protocol, **configs), file).add_done_callback(report)


def clear_async_save_task_queue() -> None:
    """Wait for every `async_save`, and raise the error of one that failed."""
    background.finish()


def _tensor(array: np.ndarray, name: str | None, dtype: Any = None) -> Tensor:
    array = np.require(array, requirements=["C", "A", "W"])
    tensor = from_array(array if dtype is None else array.view(dtype.numpy))
    if name is not None:
        tensor.name = name
    return tensor


def load(path: Target, **configs: Any) -> Any:
    """Read what `save` wrote; or the weights of an exported model, from its prefix or folder.

    `return_numpy=True` gives arrays for tensors. A file that holds other than arrays, containers and plain values is
    refused, since loading it could run code; `allow_pickle=True` loads one that you trust.
    """
    check_options(
        "paddle.load", configs, "model_filename params_filename keep_name_table return_numpy safetensors allow_pickle"
    )
    if not isinstance(path, (str, os.PathLike)) and not hasattr(path, "read"):
        raise ValueError(f"paddle.load reads a path or a binary stream, not a {type(path).__name__}")

    def convert(array: np.ndarray, name: str | None) -> Any:
        if configs.get("return_numpy"):
            return array
        with using(recorder=None):
            return placed(_tensor(array, name), None)

    def converted(tensor: Tensor, name: str | None = None) -> Any:
        return convert(checkpoints.stored_array(tensor), name) if configs.get("return_numpy") else tensor

    if isinstance(path, (str, os.PathLike)):
        background.wait_for(path)
        if not os.path.isfile(path):
            return {key: converted(tensor) for key, tensor in _exported_weights(path, configs).items()}
    with files.reading(path, "a Paddle checkpoint") as reader:
        if configs.get("safetensors") or safetensors.looks_like_safetensors(reader):
            return {key: converted(tensor) for key, tensor in safetensors.read_safetensors(reader).items()}
        if reader.peek(4) == bytes(4):
            tensor = records.read_record(reader)
            if reader.left and isinstance(path, (str, os.PathLike)):
                raise ValueError("it holds an exported model's weights, without names; load the model's prefix instead")
            return converted(tensor)
        # A checkpoint may be called `.pdmodel` too, as that of `save_group_sharded_model` is.
        is_legacy = reader.label.endswith((".pdmodel", "__model__")) and reader.peek(1) != pickle.PROTO
        if is_legacy or reader.peek(13) == b'{"base_code":':
            from paddle.static.io import deserialize_program  # static mode loads on first use

            return deserialize_program(reader.read(reader.left))
        trusted = bool(configs.get("allow_pickle"))
        return checkpoints.read_checkpoint(
            reader, convert, keep_names=bool(configs.get("keep_name_table")), trusted=trusted
        )


def _exported_weights(path: Any, configs: dict[str, Any]) -> dict[str, Tensor]:
    """By the keys of the layer's state dict where the export recorded those, and otherwise by tensor name."""
    import paddle.jit.stored_ops  # noqa: F401
    from yuloh.formats import model

    try:
        program, weights = model.locate(path, configs.get("model_filename"), configs.get("params_filename"))
    except FileNotFoundError:
        note = files.note_on_previous(path, f"{os.fspath(path)}.json")
        raise files.MissingFileError(f"{path} does not exist, as a file or as an exported model{note}") from None
    details = model.read_details(weights)
    found = model.read_model(program, weights).weights
    return {details.get(name, {}).get("structured_name", name): tensor for name, tensor in found.items()}


def _parse_every_object(obj: Any, condition_func: Any, convert_func: Any) -> Any:
    """PaddleNLP converts checkpoints with this and the next two."""
    return checkpoints.convert_all(obj, condition_func, convert_func)


def _transformed_from_lodtensor(obj: Any) -> bool:
    return isinstance(obj, np.ndarray)


def _to_LodTensor(ndarray: np.ndarray) -> Tensor:
    return _tensor(ndarray, None)
