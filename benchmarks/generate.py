"""Unedited models that `generate`, on yuloh and on real Paddle: the time of a token, and whether the tokens agree.

python benchmarks/generate.py --paddle PYTHON_WITH_PADDLE [smollm2 paddleocr-vl]

Both Pythons need paddleformers and paddlex. SmolLM2 has its trained weights; PaddleOCR-VL has its full size and
seeded ones. Paddle runs in float32, as it has no other products on a CPU.
"""

import argparse
import itertools
import json
import operator
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

TOKENS = 48
CLOCKS = {"wall": time.perf_counter, "processor": time.process_time}
Loaded = tuple[Any, Callable[[], Any]]  # a model, and a call of its `generate`


def smollm2(dtype: str) -> Callable[[], Loaded]:
    from huggingface_hub import snapshot_download
    from paddleformers.transformers import LlamaConfig, LlamaForCausalLM
    from tokenizers import Tokenizer

    import paddle

    folder = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"])
    chat = "<|im_start|>user\nTell me a long story about a ferry on a river.<|im_end|>\n<|im_start|>assistant\n"
    prompt = paddle.to_tensor([Tokenizer.from_file(f"{folder}/tokenizer.json").encode(chat).ids])

    def load() -> Loaded:
        config = LlamaConfig.from_pretrained(folder, dtype=dtype)
        config.fuse_rms_norm = False  # Paddle has that kernel only on GPUs
        model = LlamaForCausalLM.from_pretrained(folder, config=config, dtype=dtype, convert_from_hf=True)
        return model, lambda: model.generate(prompt, max_new_tokens=TOKENS, decode_strategy="greedy_search")

    return load


def paddleocr_vl(dtype: str) -> Callable[[], Loaded]:
    from paddlex.inference.models.doc_vlm.modeling import PaddleOCRVLForConditionalGeneration as Reader

    import paddle

    start, image = 101305, 100295
    config = Reader.config_class(
        vocab_size=103424,
        hidden_size=1024,
        intermediate_size=3072,
        num_hidden_layers=18,
        num_attention_heads=16,
        num_key_value_heads=2,
        head_dim=128,
        vision_start_token_id=start,
        image_token_id=image,
        rope_scaling={"mrope_section": [16, 24, 24], "type": "default"},
        vision_config={
            "hidden_size": 1152,
            "intermediate_size": 4304,
            "num_hidden_layers": 27,
            "num_attention_heads": 16,
        },
    )

    def load() -> Loaded:
        paddle.seed(0)
        prompt = paddle.to_tensor([[1, 9, start, *[image] * 144, 17, 33]])
        inputs = {"input_ids": prompt, "attention_mask": paddle.ones_like(prompt)}
        inputs |= {"pixel_values": paddle.randn([576, 3, 14, 14]), "image_grid_thw": paddle.to_tensor([[1, 16, 36]])}
        paddle.set_default_dtype(dtype)
        model = Reader(config)
        return model, lambda: model.generate(inputs, max_new_tokens=TOKENS)

    return load


MODELS = {"smollm2": smollm2, "paddleocr-vl": paddleocr_vl}


def measure(name: str, dtype: str, clock: Callable[[], float]) -> dict[str, Any]:
    import psutil

    load = MODELS[name](dtype)
    imports = psutil.Process().memory_info().rss
    model, generate = load()
    marks: list[tuple[float, int]] = []
    model.eval()
    model.lm_head.register_forward_post_hook(lambda *_: marks.append((clock(), psutil.Process().memory_info().rss)))
    started, tokens = clock(), generate()[0]
    times, held = zip(*marks)
    token = statistics.median(after - before for before, after in itertools.pairwise(times))
    return {"tokens": tokens.tolist(), "first": times[0] - started, "token": token, "held": max(held) - imports}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--paddle", required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="on a busy machine, take one thread's time")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args.models[0], args.child, CLOCKS[args.clock])))
        return
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "FLAGS_paddle_num_threads"), str(args.threads))
    environment = os.environ | threads | {"PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "True"}
    contenders = [("Paddle", args.paddle, "float32"), *[("yuloh", sys.executable, x) for x in ("float32", "bfloat16")]]
    for name in args.models:
        rows = []
        for label, python, dtype in contenders:
            options = [f"--{key}={getattr(args, key)}" for key in ("paddle", "clock")]
            command = [python, "-P", __file__, name, f"--child={dtype}", *options]  # packages look for a `kernels`
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            if done.returncode:
                sys.exit(done.stderr)
            rows.append(row := json.loads(done.stdout.splitlines()[-1]))
            same = sum(map(operator.eq, row["tokens"][0], rows[0]["tokens"][0]))
            print(
                f"{name:13}{label:7}{dtype:9} first token {row['first']:5.1f} s   token {row['token'] * 1e3:6.1f} ms"
                f"   {rows[0]['token'] / row['token']:4.2f}x   {row['held'] / 1e6:5.0f} MB above imports"
                f"   {same} of {len(row['tokens'][0])} tokens as Paddle's",
                flush=True,
            )


if __name__ == "__main__":
    main()
