"""The `pd_op` ops of network layers whose arguments the engine takes in another form, or that it lacks."""

from __future__ import annotations

from typing import Any

from yuloh.core import dtypes, mutation
from yuloh.core.dtypes import DType
from yuloh.core.registry import OPS
from yuloh.core.sizes import Shape, is_known, maximum
from yuloh.core.tensor import Tensor
from yuloh.formats.dialect import number, reads, sizes
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops import norm, random, reduce, sequence, squares
from yuloh.ops.boxes import fpn_levels
from yuloh.ops.creation import from_sizes
from yuloh.ops.dropout import dropout
from yuloh.ops.lookup import embedding, sequence_mask
from yuloh.ops.rnn import rnn


@reads("batch_norm", "sync_batch_norm_")
def _batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Tensor, ...]:
    modes = {"is_test": is_test, "use_global_stats": use_global_stats, "trainable_statistics": trainable_statistics}
    modes["trainable_statistics"] &= not is_test
    numbers = {"momentum": momentum, "epsilon": epsilon, "data_format": data_format}
    out, new_mean, new_variance, *saved = norm.batch_norm(x, mean, variance, scale, bias, **numbers, **modes)
    if norm.uses_batch(**modes):
        mutation.store(mean, new_mean)
        mutation.store(variance, new_variance)
    return out, mean, variance, *saved


@reads("dropout")
def _dropout(x: Tensor, p: float, is_test: bool, mode: str, seed: int, fix_seed: bool) -> tuple[Tensor, Tensor]:
    return dropout(
        x,
        None if is_test or fix_seed else random.mask_key(x.dims),
        p=p,
        is_test=is_test,
        mode=mode,
        seed=seed,
        fix_seed=fix_seed,
    )


@reads("nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def _interpolate(
    op: str,
    x: Tensor,
    out_size: Tensor | None,
    size_tensor: list[Tensor] | None,
    scale_tensor: Tensor | None,
    data_format: str,
    out_d: int,
    out_h: int,
    out_w: int,
    scale: Shape,
    align_corners: bool,
    align_mode: int,
) -> Tensor:
    is_scaled = scale_tensor is not None or (scale and min(scale) > 0)
    targets: Shape = (-1, -1, -1) if is_scaled else (out_d, out_h, out_w)
    if size_tensor or out_size is not None:
        targets = (-1, -1, *[maximum(size, 0) for size in sizes(size_tensor or out_size)])[-3:]
        scale = () if size_tensor else scale  # beside `out_size`, it still places the samples
    elif (
        scale_tensor is not None
        and scale_tensor._spec.size == 1
        and isinstance(factor := number(scale_tensor), (int, float))
    ):
        scale = (factor,)
    elif scale_tensor is not None:
        image = x.dims[1:-1] if data_format.endswith("C") else x.dims[2:]
        scaled = ew.to(from_sizes(sizes=image, shape=(len(image),)) * scale_tensor, dtypes.int64)
        targets, scale = (-1, -1, *[maximum(size, 0) for size in sizes(scaled)])[-3:], ()
    return OPS[op](  # type: ignore[no-any-return]
        x,
        data_format=data_format,
        **dict(zip(("out_d", "out_h", "out_w"), targets, strict=True)),
        scale=scale,
        interp_method=op.removesuffix("_interp"),
        align_corners=align_corners,
        align_mode=align_mode,
    )


@reads("rnn")
def _rnn(
    x: Tensor,
    pre_state: list[Tensor],
    weight_list: list[Tensor],
    sequence_length: Tensor | None,
    dropout_prob: float,
    is_bidirec: bool,
    input_size: int,
    hidden_size: int,
    num_layers: int,
    mode: str,
    seed: int,
    is_test: bool,
) -> tuple[Tensor, None, list[Tensor]]:
    out, *states = rnn(
        x,
        sequence_length,
        None if is_test or not dropout_prob else random.key(seed),
        *pre_state,
        *weight_list,
        dropout_prob=dropout_prob,
        is_bidirec=is_bidirec,
        input_size=input_size,
        hidden_size=hidden_size,
        num_layers=num_layers,
        mode=mode,
        seed=seed,
        is_test=is_test,
    )
    return out, None, states


@reads("lookup_table")
def _lookup_table(w: Tensor, ids: Tensor, padding_idx: int) -> Tensor:
    return embedding(mv.squeeze(ids, axis=(ids.ndim - 1,)), w, padding_idx=padding_idx, sparse=False)


@reads("sequence_mask")
def _sequence_mask(x: Tensor, max_len: Any, out_dtype: DType) -> Tensor:
    if is_known(max_len) and max_len < 0:
        (max_len,) = sizes(reduce.max(x, axis=tuple(range(x.ndim)), keepdim=False))
    return sequence_mask(x, max_len=max_len, out_dtype=out_dtype)


@reads("crf_decoding")
def _crf_decoding(emission: Tensor, transition: Tensor, label: Any, length: Any) -> Tensor:
    if length is None:
        raise NotImplementedError("it reads LoD sequences, and not a padded batch with its lengths")
    lengths = mv.reshape(ew.to(length, dtypes.int64), shape=emission.dims[:1])
    rows = maximum(sizes(reduce.sum(lengths, axis=(0,), keepdim=False))[0], 0)
    emissions, labels = (x if x is None else sequence.packed(x, lengths, rows) for x in (emission, label))
    tags = sequence.crf_decoding(emissions, transition, labels, lengths)
    return sequence.padded(mv.reshape(tags, shape=(rows,)), lengths, emission.dims[1])


@reads("affine_channel")
def _affine_channel(x: Tensor, scale: Tensor, bias: Tensor, data_layout: str) -> Tensor:
    shape = scale.dims + (1,) * (0 if data_layout == "NHWC" else x.ndim - 2)
    return x * mv.reshape(scale, shape=shape) + mv.reshape(bias, shape=shape)


@reads("shuffle_channel")
def _shuffle_channel(x: Tensor, group: int) -> Tensor:
    return OPS["channel_shuffle"](x, groups=group, data_format="NCHW")  # type: ignore[no-any-return]


@reads("norm")
def _normalize(x: Tensor, axis: int, epsilon: float) -> tuple[Tensor, Tensor]:
    out, inverse = squares.over_root(ew.widened(x), (axis % x.ndim,), epsilon)
    return ew.to(out, x.dtype), ew.to(1 / inverse, x.dtype)


@reads("distribute_fpn_proposals")
def _distribute(
    fpn_rois: Tensor,
    rois_num: Any,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> tuple[Any, ...]:
    levels, offset = max_level - min_level + 1, refer_level - min_level
    *parts, places = fpn_levels(
        fpn_rois, rois_num, levels=levels, scale=refer_scale, offset=offset, pixel_offset=pixel_offset
    )
    return parts[:levels], parts[levels:], places
