"""Programs for `fluid`. Paddle 1.8.5 wrote their results to `fluid_programs.npz`, with `python fluid_programs.py`."""

import tempfile
import zlib
from pathlib import Path

import numpy as np

from paddle import fluid
from paddle.fluid import layers

CPU = fluid.CPUPlace()


def numbers(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape).astype("float32")


def sequences(rows, *lengths):
    return fluid.create_lod_tensor(np.asarray(rows), [list(lengths)], CPU)


class Projecting(layers.RNNCell):
    """Its step makes parameters by calling a layer."""

    def __init__(self):
        self.inner = layers.GRUCell(4)

    def call(self, inputs, states):
        return self.inner(layers.fc(inputs, 3, act="tanh"), states)


def cells():
    x, lengths = fluid.data("x", [None, None, 3]), fluid.data("lengths", [None], "int64")
    first, state = layers.rnn(layers.GRUCell(4), x, sequence_length=lengths)
    second, (_, cell) = layers.rnn(layers.LSTMCell(4), first, is_reverse=True)
    third, _ = layers.rnn(Projecting(), second, state)
    return {"x": numbers("x", 2, 4, 3), "lengths": np.int64([4, 2])}, [third, state, cell]


def beams():
    def embed(ids):
        return fluid.embedding(ids, [6, 3], param_attr="table")

    search = layers.BeamSearchDecoder(Projecting(), 0, 1, 2, embed, lambda x: layers.fc(x * 3, 6, 2))
    ids, _ = layers.dynamic_decode(search, fluid.data("x", [None, 4]), max_step_num=4)
    return {"x": numbers("x", 3, 4)}, [ids]


def switch():
    x, outputs = fluid.data("x", [1]), []
    for shift in (0.0, 1.0, 2.0):
        out = layers.create_global_var([1], 7.0, "float32", persistable=True)
        with layers.Switch() as choice:
            for bound in (1.0, 2.0):
                with choice.case(x + shift < bound):
                    layers.assign(x * bound, out)
            with choice.default():
                layers.assign(out - x, out)
        outputs.append(out * 1)
    return {"x": np.float32([0.5])}, outputs


def if_else():
    x = fluid.data("x", [None, 1])
    branches = layers.IfElse(x > layers.zeros([1], "float32"))
    with branches.true_block():
        branches.output(layers.fc(branches.input(x), 2))
    with branches.false_block():
        branches.output(layers.fc(branches.input(x) * 3, 2))
    return {"x": np.float32([[1], [-2], [-3], [4], [5]])}, branches()


def appended_op():
    x, block = fluid.data("x", [2, 3]), fluid.default_main_program().global_block()
    out = block.create_var(name="scaled", shape=[2, 3], dtype="float32")
    block.append_op(type="scale", inputs={"X": "x"}, outputs={"Out": out}, attrs={"scale": 3.0})
    return {"x": numbers("x", 2, 3)}, [block.var("scaled") + x]


def entropy():
    x, label = fluid.data("x", [None, 2, 3]), fluid.data("label", [None, 2], "int64")
    return {"x": numbers("x", 1, 2, 3), "label": np.int64([[2, 0]])}, [layers.cross_entropy(layers.softmax(x), label)]


def clipped_step():
    loss = layers.reduce_sum(layers.fc(fluid.data("x", [2, 3]), 2, param_attr="w"))
    fluid.clip.set_gradient_clip(fluid.clip.GradientClipByGlobalNorm(0.1))
    fluid.optimizer.SGD(1.0).minimize(loss)
    return {"x": numbers("x", 2, 3)}, ["w"]


def ssd():
    image = fluid.data("image", [None, 2, 16, 16])
    boxes, labels = fluid.data("boxes", [None, 4], lod_level=1), fluid.data("labels", [None, 1], "int32", lod_level=1)
    maps = [layers.pool2d(image, size, "max", size) for size in (4, 8, 16)]
    heads = layers.multi_box_head(maps, image, 16, 3, [[2.0], [2.0, 3.0], [2.0]], 20, 80, clip=True)
    loss = layers.ssd_loss(heads[0], heads[1], boxes, labels, heads[2], heads[3])
    matches, _ = layers.bipartite_match(layers.iou_similarity(boxes, heads[2]))
    feed = {
        "image": numbers("image", 2, 2, 16, 16),
        "boxes": sequences(np.float32([[0.1, 0.12, 0.5, 0.6], [0.4, 0.31, 0.93, 0.9], [0.6, 0.07, 0.8, 0.33]]), 2, 1),
        "labels": sequences(np.int32([[1], [2], [2]]), 2, 1),
    }
    return feed, [loss, matches, layers.detection_output(*heads, keep_top_k=5)]


def proposed():
    """Two images, the feature maps of two levels, and the proposals that those make together."""
    image, info = fluid.data("image", [None, 2, 32, 48]), fluid.data("info", [None, 3])
    maps, found = [layers.pool2d(image, stride, "avg", stride) * 4 for stride in (4, 8)], []
    for x, stride in zip(maps, (4.0, 8.0)):
        anchors = layers.anchor_generator(x, [stride * 2, stride * 3], [0.5, 1.0], [1.0] * 4, [stride, stride])
        scores, moves = layers.sigmoid(layers.conv2d(x, 4, 1)), layers.conv2d(x, 16, 1) * 0.2
        found.append(layers.generate_proposals(scores, moves, info, *anchors, 30, 6, 0.7, 6.0))
    rois = layers.collect_fpn_proposals([pair[0] for pair in found], [pair[1] for pair in found], 2, 3, 14)
    feed = {"image": numbers("image", 2, 2, 32, 48), "info": np.float32([[32, 48, 1], [30, 40, 2]])}
    return feed, info, maps, (anchors, scores, moves), rois


def faster_rcnn():
    feed, info, maps, _, rois = proposed()
    levels, places = layers.distribute_fpn_proposals(rois, 2, 3, 3, 14)
    parts = [layers.roi_align(x, own, 2, 2, scale, 2) for x, own, scale in zip(maps, levels, (0.25, 0.125))]
    features = layers.lod_reset(layers.gather(layers.concat(parts), places), rois)
    scores, moves = layers.fc(features, 3, act="softmax"), layers.fc(features, 12)
    original = rois / layers.sequence_expand(layers.slice(info, [1], [2], [3]), rois)
    spread = [0.1, 0.1, 0.2, 0.2]
    boxes = layers.box_coder(original, spread, layers.reshape(moves, [-1, 3, 4]), "decode_center_size", False, axis=1)
    found = layers.multiclass_nms(layers.box_clip(boxes, info), scores, 0.05, -1, 5, 0.5, False)
    _, next_stage = layers.box_decoder_and_assign(rois, layers.assign(np.float32(spread)), moves, scores, 4.135)
    return feed, [rois, found, next_stage, layers.roi_pool(maps[0], rois, 2, 2, 0.25)]


def rcnn_targets(use_random=False):
    feed, info, _, (anchors, scores, moves), rois = proposed()
    boxes, points = fluid.data("boxes", [None, 4], lod_level=1), fluid.data("points", [None, 2], lod_level=3)
    kinds, crowds = (fluid.data(name, [None, 1], "int32", lod_level=1) for name in ("kinds", "crowds"))
    heads = [layers.reshape(layers.transpose(x, [0, 2, 3, 1]), [0, -1, n]) for x, n in ((moves, 4), (scores, 1))]
    flat = [layers.reshape(x, [-1, 4]) for x in anchors]
    first = layers.rpn_target_assign(*heads, *flat, boxes, crowds, info, 8, 2.0, use_random=use_random)
    common = {"fg_thresh": 0.3, "bg_thresh_hi": 0.3, "class_nums": 3, "use_random": use_random}
    second = layers.generate_proposal_labels(rois, kinds, crowds, boxes, info, 6, 0.5, **common)
    third = layers.generate_proposal_labels(
        second[0], kinds, crowds, boxes, info / info, is_cls_agnostic=True, is_cascade_rcnn=True, **common
    )
    masks = layers.generate_mask_labels(info, kinds, crowds, points, second[0], second[1], 3, 3)
    truths = np.float32([[4, 5, 22, 24], [25, 3, 44, 17], [1, 1, 40, 30], [5, 2, 15, 12]])
    outlines = [[[a, b], [c, b], [c, (b + d) / 2 + 1], [a, d]] for a, b, c, d in truths]
    feed.update(
        boxes=sequences(truths, 3, 1),
        kinds=sequences(np.int32([[1], [2], [1], [2]]), 3, 1),
        crowds=sequences(np.int32([[0], [0], [1], [0]]), 3, 1),
        points=fluid.create_lod_tensor(np.float32(outlines).reshape(-1, 2), [[3, 1], [1] * 4, [4] * 4], CPU),
    )
    return feed, [*first, *second, *third, *masks]


def words():
    ids = fluid.data("words", [None, 1], "int64", lod_level=1)
    return {"words": sequences(np.int64([[1], [4], [2], [0], [3], [3]]), 2, 1, 3)}, layers.embedding(ids, [5, 6])


def pooled():
    feed, x = words()
    x = layers.sequence_conv(x, 4)
    return feed, [layers.sequence_pool(x, kind) for kind in ("sum", "sqrt", "max", "last")]


def recurrent():
    feed, x = words()
    hidden, _ = layers.dynamic_lstm(layers.fc(layers.dynamic_gru(x, 2), 8), 8, is_reverse=True)
    return feed, [hidden]


def stepped():
    (feed, x), steps = words(), layers.DynamicRNN()
    with steps.block():
        row = steps.step_input(x)
        memory = steps.memory(shape=[3])
        hidden = layers.fc([row, memory], 3, act="tanh")
        steps.update_memory(memory, hidden)
        steps.output(hidden)
    return feed, [layers.sequence_last_step(steps())]


def stepped_from_a_state():
    (feed, x), steps = words(), layers.DynamicRNN()
    summary = layers.fc(layers.sequence_pool(x, "sum"), 3)
    doubled = x * 2
    with steps.block():
        row, memory = steps.step_input(x), steps.memory(init=summary, need_reorder=True)
        hidden = layers.fc([row, memory, layers.sequence_pool(steps.static_input(doubled), "average")], 3, act="tanh")
        steps.update_memory(memory, hidden)
        steps.output(hidden, row + 1)
    hidden, rows = steps()
    return feed, [hidden, rows, layers.sequence_pool(hidden, "max")]


def unrolled():
    x, steps = fluid.data("x", [4, None, 3]), layers.StaticRNN()
    start = layers.reduce_sum(x, 0)
    with steps.step():
        row = steps.step_input(x)
        memory, total = steps.memory(shape=[-1, 2], batch_ref=row), steps.memory(init=start)
        hidden, added = layers.fc([row, memory], 2, act="tanh"), total + row
        steps.update_memory(memory, hidden)
        steps.update_memory(total, added)
        steps.output(hidden, added)
    return {"x": numbers("x", 4, 2, 3)}, steps()


def one_sided():
    feed, outputs = if_else()
    return {"x": np.abs(feed["x"])}, outputs


def tagged():
    feed, x = words()
    cost = layers.linear_chain_crf(x, fluid.default_main_program().global_block().var("words"), "moves")
    return feed, [cost, layers.crf_decoding(x, fluid.ParamAttr("moves"))]


def decoded():
    feed, x = words()
    rows, lengths = layers.sequence_pad(layers.sequence_reverse(x), layers.ones([1], "float32"))
    x = layers.sequence_unpad(rows * 2, lengths)
    layers.create_parameter([8, 6], "float32", "moves")
    return feed, [layers.crf_decoding(x, fluid.ParamAttr("moves")), layers.sequence_softmax(layers.fc(x, 1)), rows]


SEQUENCES = [pooled, recurrent, stepped, stepped_from_a_state, tagged, decoded]
# Those whose files for inference are kept too.
EXPORTED = [
    pooled,
    recurrent,
    decoded,
    beams,
    switch,
    stepped,
    stepped_from_a_state,
    unrolled,
    if_else,
    one_sided,
    faster_rcnn,
]
PROGRAMS = [
    cells,
    beams,
    switch,
    if_else,
    one_sided,
    unrolled,
    appended_op,
    entropy,
    clipped_step,
    ssd,
    faster_rcnn,
    rcnn_targets,
    *SEQUENCES,
]


def prepared(build):
    """The program, its feed and its fetches. The scope gets parameters that follow from their names."""
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        feed, fetches = build()
    fluid.Executor(CPU).run(startup)
    for x in main.all_parameters():
        fluid.global_scope().find_var(x.name).get_tensor().set(numbers(x.name, *x.shape), CPU)
    return main, feed, fetches


def results(program, feed, fetches):
    return [np.array(x) for x in fluid.Executor(CPU).run(program, feed, fetches, return_numpy=False)]


def exported(name, program, feed, fetches):
    """The bytes of each file. The call stacks that Paddle keeps on its ops name the paths of a machine."""
    program = program.clone()
    fetches = [program.global_block().var(x.name) for x in fetches]
    with tempfile.TemporaryDirectory() as folder:
        fluid.io.save_inference_model(folder, list(feed), fetches, fluid.Executor(CPU), program, None, "__params__")
        model = fluid.proto.framework_pb2.ProgramDesc.FromString(Path(folder, "__model__").read_bytes())
        for op in (op for block in model.blocks for op in block.ops if "op_callstack" in str(op)):
            op.attrs.remove(next(attr for attr in op.attrs if attr.name == "op_callstack"))
        files = {"__model__": model.SerializeToString(), "__params__": Path(folder, "__params__").read_bytes()}
    return {f"{name}/{file}": np.frombuffer(content, "uint8") for file, content in files.items()}


if __name__ == "__main__":
    stored = {}
    for build in PROGRAMS:
        with fluid.scope_guard(fluid.Scope()):
            program, feed, fetches = prepared(build)
            if build in EXPORTED:
                stored.update(exported(build.__name__, program, feed, fetches))
            stored.update({f"{build.__name__}.{at}": x for at, x in enumerate(results(program, feed, fetches))})
    np.savez_compressed(str(Path(__file__).with_suffix(".npz")), **stored)
