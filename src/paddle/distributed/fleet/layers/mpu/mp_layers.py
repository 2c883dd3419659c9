"""Layers whose weights are split among the ranks of the model-parallel group."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from paddle.base.arguments import one_of
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.fleet.base.topology import model_group
from paddle.distributed.fleet.layers.mpu import mp_ops
from paddle.distributed.fleet.layers.mpu.random import MODEL_PARALLEL_RNG, get_rng_state_tracker
from paddle.nn import Layer
from paddle.nn import functional as F
from yuloh.core.tensor import Tensor


class _Split(Layer):
    def __init__(self, group: Group | None, name: str | None) -> None:
        super().__init__()
        self.model_parallel_group = group = model_group(group)
        self.world_size, self.rank, self.is_mp, self._name = group.nranks, group.rank, group.nranks > 1, name
        self._dtype = self._helper.get_default_dtype()

    def _part(self, shape: list[int], axis: int, attr: Any, is_bias: bool = False) -> Tensor:
        """This rank's part of a parameter of the whole `shape`."""
        if shape[axis] % self.world_size:
            raise ValueError(f"{type(self).__name__}: {shape[axis]} does not divide among {self.world_size} ranks")
        shape[axis] //= self.world_size
        tracker = get_rng_state_tracker()
        with tracker.rng_state() if self.is_mp and MODEL_PARALLEL_RNG in tracker.states_ else nullcontext():
            param = self.create_parameter(shape, attr, self._dtype, is_bias)
        param.is_distributed = self.is_mp
        if self.is_mp:
            param.split_axis = axis
        return param


class VocabParallelEmbedding(_Split):
    """An embedding of which each rank holds a run of the rows."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: Any = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.num_embeddings = self.origin_num_embeddings = num_embeddings
        self.weight = self._part([num_embeddings, embedding_dim], 0, weight_attr)
        self._size, self._weight_attr = self.weight.shape, weight_attr
        self.vocab_start_index = self.rank * self._size[0]

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_mp:
            return F.embedding(x, self.weight)
        rows = mp_ops._c_lookup_table(self.weight, x, self.vocab_start_index, self.num_embeddings)
        return mp_ops._mp_allreduce(rows, group=self.model_parallel_group)


class ColumnParallelLinear(_Split):
    """A linear layer of which each rank computes some outputs. With `gather_output`, each then gets them all."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.gather_output, self.fuse_matmul_bias, self._weight_attr = gather_output, fuse_matmul_bias, weight_attr
        self.weight = self._part([in_features, out_features], 1, weight_attr)
        self.bias = self._part([out_features], 0, None, True) if has_bias else None
        self.output_size_per_partition, self.linear = self.weight.dims[1], F.linear

    def forward(self, x: Tensor) -> Tensor:
        out = self.linear(mp_ops._c_identity(x, self.model_parallel_group), self.weight, self.bias)
        return mp_ops._c_concat(out, self.model_parallel_group) if self.gather_output else out


class RowParallelLinear(_Split):
    """A linear layer of which each rank reads some inputs. With `input_is_parallel`, it is given only those."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.in_features, self.out_features, self.input_is_parallel = in_features, out_features, input_is_parallel
        self.fuse_matmul_bias, self._weight_attr = fuse_matmul_bias, weight_attr
        self.weight = self._part([in_features, out_features], 0, weight_attr)
        self.bias = self.create_parameter([out_features], None, self._dtype, True) if has_bias else None
        self.input_size_per_partition, self.linear = self.weight.dims[0], F.linear

    def forward(self, x: Tensor) -> Tensor:
        group = self.model_parallel_group
        part = self.linear(x if self.input_is_parallel else mp_ops._c_split(x, group), self.weight)
        out = mp_ops._mp_allreduce(part, group=group)
        return out if self.bias is None else out + self.bias


class ParallelCrossEntropy(_Split):
    """The loss of each row of logits whose classes are split among the ranks. It keeps a last axis of size 1."""

    def __init__(self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100) -> None:
        super().__init__(mp_group, name)
        self.name, self.ignore_index = name, ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return mp_ops._c_softmax_with_cross_entropy(input, label, self.model_parallel_group, False, self.ignore_index)


def split(
    x: Tensor,
    size: tuple[int, int],
    operation: str,
    axis: int = 0,
    num_partitions: int = 1,
    gather_out: bool = True,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """Make a "linear" or "embedding" layer whose weight of `size` is split along `axis`, and apply it to `x`."""
    group = model_group() if model_group().nranks == num_partitions else resolve(None)
    if group.nranks != num_partitions:
        raise ValueError(f"split: num_partitions is {num_partitions}, but the job has {group.nranks} ranks")
    if one_of("split", "operation", operation, ("linear", "embedding")) == "embedding":
        one_of("split", "axis", axis, (0,))
        return VocabParallelEmbedding(*size, weight_attr, group, name)(x)
    if one_of("split", "axis", axis, (0, 1)) == 0:
        row = RowParallelLinear(*size, weight_attr, False, x.dims[-1] != size[0], mp_group=group, name=name)
        row.bias = row.create_parameter([size[1]], bias_attr, None, True)
        return row(x)
    column = ColumnParallelLinear(*size, weight_attr, False, gather_out, mp_group=group, name=name)
    column.bias = None if bias_attr is False else column._part([size[1]], 0, bias_attr, True)
    return column(x)
