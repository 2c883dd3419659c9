"""Writing a checkpoint to which each rank adds its own pieces."""

from __future__ import annotations

import os
import pickle
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import paddle
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.flex_checkpoint.dcp import metadata, utils
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight
from yuloh.core.tensor import Tensor, from_array
from yuloh.formats import files


def dedup_key_in_dict(global_storage_metadata: Iterable[Mapping[Any, Any]]) -> dict[Any, Any]:
    """The dicts as one, in which the first to have a key wins."""
    merged: dict[Any, Any] = {}
    for part in global_storage_metadata:
        merged |= {key: value for key, value in part.items() if key not in merged}
    return merged


def latest_id(folder: Path) -> int | None:
    return max((int(path.stem) for path in folder.glob("*.metadata") if path.stem.isdigit()), default=None)


def read_index(path: Path) -> metadata.Metadata:
    index = paddle.load(path)
    if not isinstance(index, metadata.Metadata):
        raise files.FormatError(f"{path} is not the index of a sharded checkpoint")
    return index


def _free_names(folder: Path, number: int) -> str:
    """A pattern for the ranks' files that differs from those of the checkpoint being replaced."""
    index = folder / f"{number}.metadata"
    try:
        in_use = read_index(index).storage_metadata.values() if index.exists() else ()
    except files.FormatError:
        in_use = ()
    return f"{{}}_next_{number}" if any("_next_" not in name for name in in_use) else f"{{}}_{number}"


def save_state_dict(
    state_dict: Mapping[str, Any],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    async_save: bool = False,
    safetensors: bool = False,
    save_replicas: bool = False,
) -> None:
    """Write a nest of tensors and `ShardedWeight`s to a folder that all ranks see. Every rank must call it.

    The index is replaced last, so a save that is interrupted leaves the earlier checkpoint whole. The files are
    complete when this returns, even with `async_save`. A piece that several ranks hold is written by the first.
    """
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"save_state_dict: needs a dict, not a {type(state_dict).__name__}")
    group, folder = resolve(process_group), Path(path)
    if not group.is_member():
        return
    ranks, root = group.process_group, max(group.get_group_rank(coordinator_rank), 0)
    flat, paths = utils.flatten_state_dict(state_dict)
    for key, value in flat.items():
        if not isinstance(value, (Tensor, ShardedWeight)):
            raise ValueError(
                f"save_state_dict: {key} is a {type(value).__name__}; save what is no tensor by paddle.save"
            )
    number = (latest_id(folder) or 0) if unique_id is None else unique_id
    number, pattern = ranks.broadcast_object((number, ranks.rank == root and _free_names(folder, number)), root)
    name = pattern.format(group.ranks[group.rank]) + (".safetensors" if safetensors else ".distcp")
    shards = utils.as_shards(flat)
    pieces = {key: utils.described(shard) for key, shard in shards.items()}
    places = {utils.index_of(key, piece): name for key, piece in pieces.items()}
    all_pieces, all_places, all_paths = zip(*ranks.all_gather_object((pieces, places, paths)))
    index = metadata.Metadata(
        utils.merge_state_dict_metadata(all_pieces), dedup_key_in_dict(all_places), dedup_key_in_dict(all_paths)
    )
    own = [place.tensor_key for place in places if save_replicas or index.storage_metadata[place] == name]
    tensors = {key: from_array(np.asarray(utils.elements(shards[key]), order="C")) for key in own}
    paddle.save(tensors, folder / name, safetensors=safetensors)
    written = set(ranks.all_gather_object(name))
    if ranks.rank == root:
        ours = re.compile(rf"\d+_(next_)?{number}\.(distcp|safetensors)")
        stale = [file for file in folder.iterdir() if ours.fullmatch(file.name) and file.name not in written]
        files.save({folder / f"{number}.metadata": pickle.dumps(index, 4)})
        for file in stale:
            file.unlink(missing_ok=True)
    ranks.barrier().wait()
