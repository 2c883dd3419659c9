"""Save a benchmark's network as `model.json` in a folder, so that the process which serves it has never built it.

With --int8 it is quantized, in the usual pairs of quantizing and dequantizing ops, and also saved as `model.onnx`.
"""

import argparse
import importlib
from pathlib import Path

from networks import Networks
from worker import NETWORKS, OCR_SHAPES, input_of, ocr_program

import paddle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=[*NETWORKS, *OCR_SHAPES])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path, help="see docs/performance.md")
    parser.add_argument("--int8", action="store_true")
    args = parser.parse_args()
    x, program = input_of(args.network), args.folder / "model.json"
    if args.network in OCR_SHAPES:
        program = ocr_program(args.network, args.models)
    else:
        model = NETWORKS[args.network][0](Networks(paddle))
        model.eval()
        traced = paddle.jit.to_static(model, [paddle.static.InputSpec(x.shape)], full_graph=True)
        paddle.jit.save(traced, str(args.folder / "model"))
    if args.int8:
        names = {"model_filename": program.name, "params_filename": f"{program.stem}.pdiparams"}
        quantizer = importlib.import_module("paddle.static.quantization").PostTrainingQuantization(
            None, program.parent, **names, data_loader=[[x]], algo="abs_max"
        )
        quantizer.quantize()
        quantizer.save_quantized_model(args.folder)
        importlib.import_module("yuloh.cli").main(["convert", str(args.folder), str(args.folder / "model.onnx")])


if __name__ == "__main__":
    main()
