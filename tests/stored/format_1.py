"""How yuloh 0.1.0 wrote the further kinds of file in `format-1`: `python format_1.py FOLDER`."""

import sys
from pathlib import Path

from recipes import built, filled, train, trainee, typed_tensors, values

import paddle
from paddle import distributed as dist
from paddle import fluid, nn, static


class Methods(nn.Linear):
    @paddle.jit.to_static(input_spec=[static.InputSpec([None, 3])])
    def forward(self, x):
        return x @ self.weight

    @paddle.jit.to_static(input_spec=[static.InputSpec([2])])
    def shift(self, x):
        return x + self.bias


def weighted_loss(x, label, weight):
    return nn.functional.binary_cross_entropy_with_logits(x, label, reduction="none", pos_weight=weight)


def write_shards(folder):
    dist.init_parallel_env()
    whole = paddle.to_tensor(values("sharded", [4, 3]))
    state = {"rows": dist.shard_tensor(whole, dist.ProcessMesh([0, 1]), [dist.Shard(0)]), "inner": {"copy": whole}}
    dist.save_state_dict(state, folder / "sharded")
    for _ in range(2):  # the second save takes other names
        dist.save_state_dict(state, folder / "sharded-again", safetensors=True)


def write_programs(folder):
    paddle.enable_static()
    x, executor = static.data("x", [None, 3]), static.Executor()
    out = x @ static.create_parameter([3, 2], "float32", "w", None, False, nn.initializer.Assign(values("w", [3, 2])))
    program = static.default_main_program()
    executor.run(static.default_startup_program())
    static.save(program, folder / "program")
    static.save_inference_model(folder / "inference", x, out, executor)
    fluid.io.save_inference_model(folder / "fluid", ["x"], out, executor)
    fluid.io.save_inference_model(folder / "fluid-named", ["x"], out, executor, None, "model", "params")
    fluid.io.save_params(executor, folder / "variables")
    fluid.io.save_params(executor, folder / "variables", filename="all")
    paddle.save(program, folder / "whole.pdmodel")
    paddle.save(program.state_dict(), folder / "program-state.pdparams")


def write(folder):
    paddle.save(typed_tensors(), folder / "types.safetensors")
    paddle.seed(7)
    paddle.save({"dtype": paddle.float16, "random": paddle.get_rng_state()}, folder / "settings.pdparams")
    paddle.jit.save(filled(Methods(3, 2)), folder / "methods")
    paddle.jit.save(weighted_loss, folder / "loss", [static.InputSpec([2])] * 3)
    paddle.jit.save(built("convolutions"), folder / "convolutions", [static.InputSpec([None, 2, None, None], name="x")])
    paths = [folder / f"{name}.{ending}" for name in ("convolutions", "half") for ending in ("json", "pdiparams")]
    inference = paddle.inference
    inference.convert_to_mixed_precision(*map(str, paths), inference.PrecisionType.Half, inference.PlaceType.CPU)
    layer, optimizer = trainee("adamw")
    train(layer, optimizer, range(3))
    model = paddle.Model(layer)
    model.prepare(optimizer, nn.MSELoss())
    model.save(folder / "fitted")
    dist.spawn(write_shards, (folder,), nprocs=2)
    write_programs(folder)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
