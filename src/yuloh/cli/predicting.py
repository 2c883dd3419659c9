"""Running a saved model on whichever `paddle` is there. `yuloh compare` also runs this file in another Python."""

import sys

import numpy as np

import paddle.inference


def predict(program: str, weights: str, inputs: "dict[str, np.ndarray]") -> "list[np.ndarray]":
    """The outputs, from the ops as the file has them."""
    config = paddle.inference.Config(program, weights)
    config.switch_ir_optim(False)
    config.disable_mkldnn()
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    for name, array in inputs.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]


if __name__ == "__main__":
    if "yuloh" in sys.modules:
        sys.exit("its paddle is yuloh")
    program, weights, source, target, *names = sys.argv[1:]
    np.savez(target, *predict(program, weights, dict(zip(names, np.load(source).values()))))
