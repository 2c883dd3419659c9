"""Sharded checkpoints. The results of statements are those that Paddle 3.3.1 gives."""

import gc
import os
import pickle
import weakref

import numpy as np
import pytest

import paddle
import paddle.distributed as dist
from paddle.distributed.flex_checkpoint.aoa.engine import Source, convert
from paddle.distributed.flex_checkpoint.dcp.full_param import full_param
from yuloh.formats.files import FormatError
from yuloh.formats.shard_index import Metadata

HEADS = "num_heads=4, num_key_value_groups = 2"
QKV = {"q": [[0, 1, 2, 3]], "k": [[4, 5]], "v": [[6, 7]]}


def tensors(lists):
    return {key: paddle.to_tensor(value) for key, value in lists.items()}


def listed(pairs):
    return {key: x.tolist() for key, x in dict(pairs).items()}


@pytest.mark.parametrize(
    ("statement", "before", "after"),
    [
        ("a^T -> b", {"a": [[1, 2]]}, {"b": [[1], [2]]}),
        ('a -> b, permute="[2, 0, 1]"', {"a": [[[1, 2]]]}, {"b": [[[1]], [[2]]]}),
        ("a^T, b^T -> c, axis=1", {"a": [[1, 2]], "b": [[3, 4]]}, {"c": [[1, 3], [2, 4]]}),
        ("a,b -> c, fused_ffn", {"a": [[1, 2]], "b": [[3, 4]]}, {"c": [[1, 2, 3, 4]]}),
        (f"q, k, v -> c, fused_qkv, {HEADS}", QKV, {"c": [[0, 1, 4, 6, 2, 3, 5, 7]]}),
        (f"q, k, v -> c, fused_qkv_old, {HEADS}", QKV, {"c": [[0, 1, 2, 3, 4, 5, 6, 7]]}),
        ("x.$LAYER_ID.$EXPERT_ID -> y.$EXPERT_ID.$LAYER_ID", {"x.0.1": 1, "x.12.3": 2}, {"y.1.0": 1, "y.3.12": 2}),
    ],
)
def test_a_statement_and_its_reverse(statement, before, after, tmp_path):
    config = {"aoa_statements": [statement]}
    dist.save_state_dict(tensors(before), tmp_path)
    state = {key: x * 0 for key, x in tensors(after).items()}
    dist.load_state_dict(state, tmp_path, aoa_config=config)
    assert listed(state) == after
    assert listed(full_param(state, config | {"aoa_config_reverse": True})) == before


def test_stars_casts_and_blanks_on_a_folder_of_safetensors(tmp_path):
    paddle.save(tensors({"e.10": [257.0], "e.9": [1.0], "old": [5.0]}), tmp_path / "model.safetensors")
    state = tensors({"all": [0.0, 0.0], "new": [7.0], "old": [8.0]})
    statements = ["e.* -> all, axis=0", "all -> all, dtype='bfloat16'", "_ -> new", "old -> _"]
    dist.load_state_dict(state, tmp_path, aoa_config={"aoa_statements": statements}, safetensors=True)
    assert listed(state) == {"all": [1, 256], "new": [7], "old": [8]}


def test_a_fused_weight_follows_the_ranks_that_will_split_it(tmp_path):
    dist.save_state_dict(tensors({"a": [[1, 2]], "b": [[3, 4]]}), tmp_path)
    second_half = dist.ShardedWeight("c", paddle.zeros([1, 2], "int64"), (1, 2), (1, 4), (0, 2))
    dist.load_state_dict({"c": second_half}, tmp_path, aoa_config={"aoa_statements": ["a, b -> c, fused_ffn"]})
    assert second_half.local_tensor.tolist() == [[2, 4]]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("a b", "not of the form"),
        ("z -> a", "reads z"),
        ("a, a -> a", "needs the option 'axis'"),
        ("a^T -> a", "shape"),
    ],
)
def test_a_bad_statement_is_named(statement, words, tmp_path):
    dist.save_state_dict(state := tensors({"a": [[1, 2]]}), tmp_path)
    with pytest.raises(ValueError, match=words):
        dist.load_state_dict(state, tmp_path, aoa_config={"aoa_statements": [statement]})


def test_an_interrupted_save_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def state(value):
        return {"model": {"w": paddle.full([2], value, "bfloat16")}}

    def replace(source, target, real=os.replace):
        if str(target).endswith(".metadata"):
            raise KeyboardInterrupt
        real(source, target)

    for value in (1, 2, 3):
        dist.save_state_dict(state(value), tmp_path)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(os, "replace", replace)
            dist.save_state_dict(state(9), tmp_path)
        dist.load_state_dict(loaded := state(0), tmp_path)
        assert loaded["model"]["w"].tolist() == [value, value]
    dist.save_state_dict(state(4), tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_an_index_cannot_run_code(tmp_path):
    (tmp_path / "0.metadata").write_bytes(pickle.dumps(os.getpid))
    with pytest.raises(ValueError, match="could run code"):
        dist.load_state_dict({}, tmp_path)
    with pytest.raises(ValueError, match="holds no checkpoint"):
        dist.load_state_dict({"w": paddle.to_tensor(np.ones(1))}, tmp_path / "absent")


@pytest.mark.parametrize("index", [Metadata({1: []}), Metadata({"a": 3}), Metadata({"a": []}), Metadata({}, {1: 2})])
def test_a_malformed_index_is_a_fault_of_the_file(index, tmp_path):
    (tmp_path / "0.metadata").write_bytes(pickle.dumps(index))
    with pytest.raises(FormatError):
        dist.load_merged_state_dict(tmp_path)


def test_converted_weights_are_freed_without_a_collection():
    gc.disable()
    try:
        results = convert({"a": Source(lambda: np.ones(3), 1)}, {"aoa_statements": ["a -> b", "b -> c"]})
        array = weakref.ref(results.pop("c").read())
        results.clear()
        assert array() is None
    finally:
        gc.enable()
