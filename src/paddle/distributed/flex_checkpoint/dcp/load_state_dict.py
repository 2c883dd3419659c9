"""Reading a checkpoint into tensors that may be split in another way, or named otherwise."""

from __future__ import annotations

import functools
import math
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import paddle
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.flex_checkpoint.aoa.engine import Source, convert
from paddle.distributed.flex_checkpoint.dcp import metadata, utils
from paddle.distributed.flex_checkpoint.dcp.save_state_dict import latest_id, read_index
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight
from paddle.distributed.transfer import host_copy, overwrite
from yuloh.core.dtypes import as_dtype
from yuloh.core.tensor import array_of, from_array
from yuloh.formats import files
from yuloh.formats.safetensors import Entry, read_table, read_tensor


def _sources(index: metadata.Metadata, read: Any) -> dict[str, Source]:
    """`read(name)` gives the tensors of one of the checkpoint's files."""
    places = {
        (at.tensor_key, at.global_offset, at.flattened_range): name for at, name in index.storage_metadata.items()
    }

    def whole(key: str) -> np.ndarray:
        def fetch(piece: metadata.LocalTensorMetadata) -> np.ndarray:
            array = array_of(read(places[key, piece.global_offset, piece.flattened_range])[key])
            return array.view(as_dtype(piece.dtype).numpy)

        with files.blaming("the checkpoint", f"cannot give {key}"):
            return utils.assemble(key, index.state_dict_metadata[key], fetch)

    pieces = index.state_dict_metadata
    if not all(isinstance(key, str) for key in pieces):
        raise ValueError("the name of a tensor in it is not text")
    return {key: Source(functools.partial(whole, key), utils.block_count(pieces[key])) for key in pieces}


def _stored(path: str | os.PathLike[str], unique_id: int | None) -> dict[str, Source]:
    """The tensors of a sharded checkpoint, or else of a folder of `.safetensors` files."""
    folder = Path(path)
    number = latest_id(folder) if unique_id is None else unique_id
    if number is not None:
        read = functools.cache(lambda name: paddle.load(folder / os.path.basename(name)))
        index = read_index(folder / f"{number}.metadata")
        with files.blaming(str(folder / f"{number}.metadata"), "is not a sound index"):
            return _sources(index, read)
    found = sorted(folder.glob("[!.]*.safetensors"))
    if not found:
        raise files.MissingFileError(f"{folder} holds no checkpoint: it has no .metadata or .safetensors file")
    return {key: Source(functools.partial(_read_one, file, x), 1) for file in found for key, x in _table(file).items()}


def _table(file: Path) -> dict[str, Entry]:
    with files.reading(file, "a safetensors file") as reader:
        return read_table(reader)


def _read_one(file: Path, entry: Entry) -> np.ndarray:
    with files.reading(file, "a safetensors file") as reader:
        return array_of(read_tensor(reader, entry))


def _write(key: str, shard: ShardedWeight, whole: np.ndarray) -> None:
    piece, target = utils.described(shard), shard.local_tensor
    if whole.shape != piece.global_shape:
        raise ValueError(
            f"load_state_dict: {key} has shape {list(shard.global_shape)}, but {list(whole.shape)} is saved"
        )
    part = whole[utils.region(piece)].astype(target.dtype.numpy, copy=False)
    if piece.flattened_range is not None:
        start, stop = piece.flattened_range
        part, kept = host_copy(target).reshape(-1), part.reshape(-1)[start:stop]
        part[: stop - start] = kept
    overwrite(target, from_array(part.reshape(target.dims)))


def _fill(shards: Mapping[str, ShardedWeight], sources: Mapping[str, Source | None], strict: bool) -> None:
    if missing := [key for key in shards if key not in sources]:
        if strict:
            raise KeyError(f"load_state_dict: neither the checkpoint nor aoa_config gives {missing}")
        warnings.warn(f"load_state_dict: the checkpoint has no {missing}, which keep their values", stacklevel=3)
    for key, shard in shards.items():
        if (source := sources.get(key)) is not None:
            _write(key, shard, source.read())


def load_state_dict(
    state_dict: Mapping[str, Any],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    offload: bool = False,
    mw_name_compatibility: bool = True,
    aoa_config: dict[str, Any] | None = None,
    safetensors: bool = False,
    worker_groups: Any = None,
    comm_method: str = "broadcast",
) -> None:
    """Overwrite the tensors of `state_dict` from a folder that any number of ranks wrote. Each rank reads by itself.

    `aoa_config["aoa_statements"]` rename, transpose, join, split and cast what is saved.

    >>> import tempfile
    >>> folder, state = tempfile.TemporaryDirectory(), {"b": paddle.zeros([2, 1])}
    >>> paddle.distributed.save_state_dict({"a": paddle.to_tensor([[1.0, 2.0]])}, folder.name)
    >>> paddle.distributed.load_state_dict(state, folder.name, aoa_config={"aoa_statements": ["a^T -> b"]})
    >>> state["b"].tolist()
    [[1.0], [2.0]]
    """
    if not resolve(process_group).is_member():
        return
    shards = utils.as_shards(utils.flatten_state_dict(state_dict)[0])
    blocks = {key: max(1, math.prod(x.global_shape) // max(1, math.prod(x.local_shape))) for key, x in shards.items()}
    _fill(shards, convert(_stored(path, unique_id), aoa_config, blocks), bool(aoa_config))


def load_merged_state_dict(
    path: str | os.PathLike[str],
    prefix: str | None = None,
    unique_id: int | None = None,
    offload: bool = False,
    aoa_config: dict[str, Any] | None = None,
    safetensors: bool = False,
) -> dict[str, Any]:
    """The whole tensors of a sharded checkpoint whose keys start with `prefix`, in host memory."""
    sources = convert(_stored(path, unique_id), aoa_config)
    chosen = {key: source for key, source in sources.items() if source is not None and key.startswith(prefix or "")}
    return {key: from_array(np.array(source.read(), order="C")) for key, source in chosen.items()}


def get_rank_to_read_files(rank_to_files: Mapping[int, list[str]], rank_to_local_data_files: Any) -> list[str]:
    """The files that this rank reads: all that it needs, as ranks share no data when they load."""
    return list(rank_to_files.get(resolve(None).rank, ()))


def _load_state_dict(
    target_state_dict: Mapping[str, Any], source_state_dict: Any, metadata_list: Any, offload: bool = False
) -> None:
    """`load_state_dict` from files that are already in memory, by name."""
    sources = {key: x for index in metadata_list for key, x in _sources(index, source_state_dict.__getitem__).items()}
    _fill(utils.as_shards(target_state_dict), sources, False)
