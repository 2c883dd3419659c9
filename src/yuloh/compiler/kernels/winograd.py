"""Winograd's convolution for 3x3 windows (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks").

Tiles of an image and the weights are transformed to (m + 2)² points, at each of which the convolution is one matrix
product. Two kernels do every transform, for the gradient too: one from an image to points, and one back.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler import loops
from yuloh.compiler.kernels import direct, gemm
from yuloh.compiler.kernels.epilogue import Epilogue, call_epilogue, no_epilogue
from yuloh.compiler.kernels.images import Image, channel_lanes
from yuloh.compiler.kernels.packing import Matrix, Packed, choose_tile, prepack
from yuloh.compiler.kernels.transpose import turned
from yuloh.compiler.layout import View, Walk
from yuloh.compiler.loop_ir import F32, Kernel, Pointer, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.compiler.target import PACKING_BYTES, SCRATCH_BYTES
from yuloh.core import dtypes
from yuloh.core.strides import Ints
from yuloh.core.traced import typical

Transform = tuple[tuple[float, ...], ...]

# By output tile size. Points near 1 in size round several times better than the usual 1 and 2.
_POINTS = {2: (0.0, 1.0, -1.0), 4: (0.0, 0.625, -0.625, 1.5, -1.5)}
_BLOCK_TILES = 24
_TASK_ELEMENTS = 1 << 15


class Transforms(NamedTuple):
    """y = outputᵀ [(weight g) ⊙ (image d)] along one axis."""

    image: Transform
    weight: Transform
    output: Transform


@functools.cache
def transforms(size: int) -> Transforms:
    """Toom-Cook's construction, with the point at infinity last."""
    points = _POINTS[size]
    others = [[q for q in points if q != p] for p in points]
    image = [[*np.poly(roots)[::-1], 0] for roots in others] + [np.poly(points)[::-1]]
    weight = [[p**n / np.prod([p - q for q in roots]) for n in range(3)] for p, roots in zip(points, others)]
    output = [[p**n for n in range(size)] for p in points]
    matrices: Any = image, [*weight, [0, 0, 1]], [*output, [0] * (size - 1) + [1]]
    return Transforms(*[tuple(tuple(map(float, row)) for row in matrix) for matrix in matrices])


def _dot(k: Kernel, weights: Sequence[float], values: Sequence[Value]) -> Value:
    (weight, value), *rest = sorted([term for term in zip(weights, values) if term[0]], key=lambda term: term[0] != 1)
    total = value if weight == 1 else value * weight
    for weight, value in rest:
        total = total + value if weight == 1 else total - value if weight == -1 else k.fma(value, weight, total)
    return total


def _to_points(k: Kernel, matrix: Transform, line: Sequence[Value]) -> list[Value]:
    """`matrix @ line`. The rows for p and -p share their even and odd terms."""
    points = [_dot(k, matrix[0], line)]
    for row in matrix[1:-1:2]:
        even, odd = _dot(k, row[0::2], line[0::2]), _dot(k, row[1::2], line[1::2])
        points += [even + odd, even - odd]
    return [*points, _dot(k, matrix[-1], line)]


def _from_points(k: Kernel, matrix: Transform, line: Sequence[Value]) -> list[Value]:
    """`matrix.T @ line`, from the sums and differences of the points p and -p."""
    pairs = list(zip(line[1:-1:2], line[2:-1:2]))
    by_parity = [a + b for a, b in pairs], [a - b for a, b in pairs]
    rows = matrix[0], *matrix[1:-1:2], matrix[-1]
    return [_dot(k, column, [line[0], *by_parity[j % 2], line[-1]]) for j, column in enumerate(zip(*rows))]


class Tiling(NamedTuple):
    points: Any  # [point][tile][channel]
    point_stride: Any
    channels: Any
    tiles: Any
    tiles_per_task: Any
    is_local: Any  # whether `points` holds only this task's tiles
    down: Any  # tiles in an image, each way
    across: Any
    step: Any
    top: Any
    left: Any
    zeros: Any


def transform_kernel(k: Kernel, lanes: int, matrix: Transform, to_points: bool) -> None:
    task, x, a = k.task(), k.arguments(Image), k.arguments(Tiling)
    redo, epilogue = None if to_points else direct.Direct(k, lanes), k.rest()
    assert k.scratch is not None
    k.is_tight = True
    side, count = len(matrix[0]), len(matrix)
    # Pixels outside the image are read from zeros, or written to scratch memory.
    outside = k.pointer(a.zeros) if to_points else Pointer(k.scratch, F32)
    first = task * a.tiles_per_task
    with k.flushing_subnormals(), k.loop(first, k.min(first + a.tiles_per_task, a.tiles)) as tile:
        band = tile // a.across
        image, top, left = band // a.down, band % a.down * a.step - a.top, tile % a.across * a.step - a.left
        corner = k.pointer(x.address) + image * x.image_stride + top * x.row_stride + left * x.pixel_stride
        rows = [(top + i >= 0) & (top + i < x.height) for i in range(side)]
        columns = [(left + j >= 0) & (left + j < x.width) for j in range(side)]
        pixels = [
            [
                k.choose(rows[i] & columns[j], corner + x.row_stride * i + x.pixel_stride * j, outside)
                for j in range(side)
            ]
            for i in range(side)
        ]
        points = k.pointer(a.points) + (tile - first * a.is_local) * a.channels
        with k.overlapping(a.channels, lanes) as channel:
            places = [[points + channel + a.point_stride * (i * count + j) for j in range(count)] for i in range(count)]
            tile_places = [[pixel + channel for pixel in line] for line in pixels]
            sources, sinks = (tile_places, places) if to_points else (places, tile_places)
            apply = _to_points if to_points else _from_points
            # What the next tile adds. The hardware does not follow so many rows at once.
            for i, j in itertools.product(range(side), range(2 * to_points, side)):
                (corner + x.row_stride * i + x.pixel_stride * (a.step + j) + channel).prefetch()
            halfway = [apply(k, matrix, [place.load(lanes) for place in line]) for line in sources]
            corners = []
            for j, line in enumerate(zip(*halfway)):
                for i, value in enumerate(apply(k, matrix, line)):
                    sinks[i][j].store(value)
                    if i in (0, side - 1) and j in (0, side - 1):
                        corners.append(value)
            if redo is not None:
                redo.watch(corners)
        if redo is not None:
            with redo.when_spoiled(), k.loop(top, k.min(top + side, x.height)) as y:  # noqa: SIM117
                with k.loop(left, k.min(left + side, x.width)) as column, k.overlapping(a.channels, lanes) as channel:
                    pixel = corner + (y - top) * x.row_stride + (column - left) * x.pixel_stride
                    (pixel + channel).store(redo.output(image, y, column, channel))
            # The epilogue takes a whole run of tiles: to the end of their band, or of this task.
            with k.when((tile % a.across).eq(a.across - 1) | (tile - first).eq(a.tiles_per_task - 1)):
                begin, end = k.max(first - band * a.across, 0) * a.step, k.min(left + side, x.width)
                with k.loop(top, k.min(top + side, x.height)) as y:
                    row = (image * x.height + y) * x.width
                    call_epilogue(k, epilogue, row + begin, row + end, 0, a.channels)


def window_kernel(k: Kernel, lanes: int, matrix: Transform, to_points: bool, is_flipped: bool) -> None:
    """The same for row-major weights, whose nine taps are adjacent. Squares of them are turned in registers."""
    task, x, a = k.task(), k.arguments(Image), k.arguments(Tiling)
    redo = None if to_points else direct.Direct(k, lanes)
    k.is_tight = True
    count, first, nine = len(matrix), task * a.tiles_per_task, k.index(9)
    with k.flushing_subnormals(), k.loop(first, k.min(first + a.tiles_per_task, a.tiles)) as tile:
        with k.overlapping(a.channels, lanes) as channel:
            windows = k.pointer(x.address) + tile * x.image_stride + (channel * 9 - 8 * is_flipped)
            points = k.pointer(a.points) + tile * a.channels + channel
            places = [[points + a.point_stride * (i * count + j) for j in range(count)] for i in range(count)]
            squares = [[windows + (9 * lane + tap) for lane in range(lanes)] for tap in range(0, 8, lanes)]
            if redo is None:
                taps = [tap for square in squares for tap in turned(k, [row.load(lanes) for row in square])]
                taps = [*taps, (windows + 8).load(lanes, None, nine)][:: -1 if is_flipped else 1]
                for line, values in zip(places, _both_ways(k, _to_points, matrix, [taps[:3], taps[3:6], taps[6:]])):
                    for place, value in zip(line, values):
                        place.store(value)
            else:
                loaded = [[place.load(lanes) for place in line] for line in places]
                taps = [tap for line in _both_ways(k, _from_points, matrix, loaded) for tap in line]
                for i, square in enumerate(squares):
                    for row, value in zip(square, turned(k, taps[i * lanes : (i + 1) * lanes])):
                        row.store(value)
                (windows + 8).store(taps[8], None, nine)
                redo.watch([taps[0], taps[2], taps[6], taps[8]])
        if redo is not None:
            with redo.when_spoiled(), k.overlapping(a.channels, lanes) as channel, k.loop(0, 9) as tap:
                place = k.pointer(x.address) + tile * x.image_stride + channel * 9 + tap
                place.store(redo.tap(tile, tap // 3, tap % 3, channel), None, nine)


def _both_ways(k: Kernel, apply: Any, matrix: Transform, square: list[list[Value]]) -> list[list[Value]]:
    """Transform the columns of a square, then its rows."""
    return [apply(k, matrix, line) for line in zip(*[apply(k, matrix, column) for column in zip(*square)])]


def chain_kernel(k: Kernel) -> None:
    """Take one block of tiles to points, through every product, and back, so that it never leaves the cache."""
    task = k.task()
    forth, whole, last, back = [k.words + 3 * i for i in range(4)]  # each a function, its arguments and its tasks
    product = k.choose(task.eq(forth[2] - 1), last, whole)
    k.call(forth[0], k.words + forth[1], task, k.scratch)
    with k.loop(0, product[2]) as i:
        k.call(product[0], k.words + product[1], i, k.scratch)
    k.call(back[0], k.words + back[1], task, k.scratch)


class _Tiles(NamedTuple):
    """How an image is cut: into `down` by `across` tiles, `step` apart."""

    down: int
    across: int
    step: int


def _point_stride(tiles: int, channels: int) -> int:
    """An odd number of cache lines, so that a tile's points do not compete for one set of the cache."""
    return (ceil_div(tiles * channels, 16) | 1) * 16


def _points(schedule: Schedule, count: int, tiles: int, channels: int) -> View:
    stride = _point_stride(tiles, channels)
    return schedule.temporary((count * stride,)).restrided((count, tiles, channels), (stride, channels, 1))


def _transform(
    schedule: Schedule,
    image: View,
    points: View,
    matrix: Transform,
    cut: _Tiles,
    before: Ints | None,
    operands: tuple[View, View, Ints] | None = None,
    epilogue: Epilogue = no_epilogue,
) -> Launch:
    """To points, for an image with the padding `before`; or, without that, back. Scratch points hold one task's.

    On the way back, what is not finite is computed again from the convolution's `operands`.
    """
    tiles, channels = image.shape[0] * cut.down * cut.across, image.shape[1]
    is_local = points.buffer is schedule.scratch
    per_task = points.shape[1] if is_local else even_blocks(tiles, _TASK_ELEMENTS // (points.shape[0] * channels))
    head = schedule.address(points), points.strides[0], channels, tiles, per_task, is_local
    words = [*Image.of(schedule, image), *head, *cut, *(before or (0, 0)), schedule.zeros(channels)]
    words += [*(direct.words(schedule, *operands) if operands else ()), *epilogue(False)]
    lanes, to_points = channel_lanes(schedule, channels), before is not None
    if image.strides[1] == 1:
        function = schedule.function(transform_kernel, lanes, matrix, to_points)
    else:
        function = schedule.function(window_kernel, min(lanes, 8), matrix, to_points, image.strides[3] < 0)
    return Launch(f"winograd transform {image.shape}", function, words, ceil_div(tiles, per_task))


def _matrices(points: View, transposed: bool = False) -> Matrix:
    rows, columns = (2, 1) if transposed else (1, 2)
    return Matrix(points, Walk.over(points, rows), Walk.over(points, columns), Walk.over(points, 0))


def _weight_points(schedule: Schedule, weight: View, size: int) -> Matrix:
    """A matrix [in, out] for each point."""
    step = 9 if weight.strides[2:] in ((3, 1), (-3, -1)) else 1
    if step not in weight.strides[:2]:
        weight, step = loops.arranged(schedule, weight), 9
    transposed = weight.strides[0] != step
    image = weight if transposed else weight.permuted(1, 0, 2, 3)
    points = _points(schedule, (size + 2) ** 2, *image.shape[:2])
    schedule.steps.append(_transform(schedule, image, points, transforms(size).weight, _Tiles(1, 1, 3), (0, 0)))
    return _matrices(points, transposed)


def convolve(schedule: Schedule, x: View, weight: View, out: View, before: Ints, size: int, epilogue: Epilogue) -> None:
    """`x` and `out` have adjacent channels."""
    (batch, outputs, height, width), inputs, count = out.shape, x.shape[1], (size + 2) ** 2
    cut = _Tiles(ceil_div(height, size), ceil_div(width, size), size)
    tiles, matrices = batch * cut.down * cut.across, transforms(size)
    strides = [_point_stride(_BLOCK_TILES, channels) for channels in (inputs, outputs)]
    chained = typical(tiles) >= 4 * _BLOCK_TILES and count * sum(strides) * 4 <= min(
        SCRATCH_BYTES - PACKING_BYTES, 1 << 20
    )
    right: Matrix | Packed
    if chained or weight.buffer.is_lasting:
        tile = choose_tile(schedule.target, _BLOCK_TILES, outputs)

        def pack(side: Schedule, source: View) -> View:
            return prepack(side, _weight_points(side, source, size), tile)

        packed = schedule.derive(weight, ("winograd", size), pack)
        right = Packed(packed, tile, inputs, outputs, Walk.over(packed, 0))
    else:
        right = _weight_points(schedule, weight, size)

    if not chained:
        sources, sums = _points(schedule, count, tiles, inputs), _points(schedule, count, tiles, outputs)
        schedule.steps.append(_transform(schedule, x, sources, matrices.image, cut, before))
        schedule.steps.append(gemm.product(schedule, _matrices(sources), right, _matrices(sums), label="winograd"))
        schedule.steps.append(
            _transform(schedule, out, sums, matrices.output, cut, None, (x, weight, before), epilogue)
        )
        return
    scratch = View(schedule.scratch, dtypes.float32, (), (), PACKING_BYTES // 4)
    sources = scratch.restrided((count, _BLOCK_TILES, inputs), (strides[0], inputs, 1))
    sums = scratch.restrided((count, _BLOCK_TILES, outputs), (strides[1], outputs, 1), count * strides[0])

    def product(rows: int) -> Launch:
        left, result = _matrices(sources.sliced(1, 0, rows)), _matrices(sums.sliced(1, 0, rows))
        return gemm.product(schedule, left, right, result, shared_out=False)

    stages = [
        _transform(schedule, x, sources, matrices.image, cut, before),
        product(_BLOCK_TILES),
        product((tiles - 1) % _BLOCK_TILES + 1),
        _transform(schedule, out, sums, matrices.output, cut, None, (x, weight, before), epilogue),
    ]
    starts = itertools.accumulate([len(stage.words) for stage in stages], initial=3 * len(stages))
    words = [word for stage, start in zip(stages, starts) for word in (stage.function, start, stage.tasks)]
    words += [word for stage in stages for word in stage.words]
    label = f"winograd F({size}) {x.shape} to {outputs}"
    schedule.steps.append(Launch(label, schedule.function(chain_kernel), words, stages[0].tasks))


def weight_gradient(schedule: Schedule, x: View, grad: View, out: View, before: Ints, size: int) -> None:
    """`x` and `grad` have adjacent channels, and `out`, the weight's gradient, is row-major."""
    (batch, outputs, height, width), inputs, count = grad.shape, x.shape[1], (size + 2) ** 2
    cut = _Tiles(ceil_div(height, size), ceil_div(width, size), size)
    tiles, matrices, add = batch * cut.down * cut.across, transforms(size), schedule.steps.append
    sources, grads = _points(schedule, count, tiles, inputs), _points(schedule, count, tiles, outputs)
    sums = _points(schedule, count, outputs, inputs)
    add(_transform(schedule, x, sources, matrices.image, cut, before))
    add(_transform(schedule, grad, grads, matrices.output, cut, (0, 0)))
    add(gemm.product(schedule, _matrices(grads, True), _matrices(sources), _matrices(sums), label="winograd by weight"))
    add(_transform(schedule, out, sums, matrices.weight, _Tiles(1, 1, 3), None, (x, grad, before)))
