"""Functions that read each row's neighbours stop at the ends of its sequence."""

import paddle
from paddle import fluid, static


def test_windows_are_filled_past_the_end_of_a_sequence():
    paddle.enable_static()
    rows, ones = fluid.create_lod_tensor([[1, 2], [3]], [[2, 1]], "cpu"), paddle.nn.initializer.Constant(1.0)
    with static.program_guard(static.Program(), startup := static.Program()):
        ids = static.data("ids", [None, 1], "int64", lod_level=1)
        fetched = [
            fluid.layers.sequence_enumerate(ids, 2, pad_value=9),
            static.nn.row_conv(ids.astype("float32"), 1, ones),
            static.nn.sequence_conv(ids.astype("float32"), 1, 100_000, param_attr=ones),
        ]
        static.Executor().run(startup)
        found = static.Executor().run(feed={"ids": rows}, fetch_list=fetched)
    assert [x.tolist() for x in found] == [[[1, 2], [2, 9], [3, 9]], [[3], [2], [3]], [[3], [3], [3]]]
