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


SEQUENCES = [pooled, recurrent, stepped, tagged, decoded]
EXPORTED = [pooled, recurrent, decoded, beams, switch]  # whose files for inference are kept too
PROGRAMS = [cells, beams, switch, if_else, appended_op, entropy, clipped_step, ssd, *SEQUENCES]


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
