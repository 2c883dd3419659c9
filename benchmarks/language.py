"""The chat example's model in each type: its perplexity, and the time of a token and of a prompt.

python benchmarks/language.py [float32 bfloat16 float16 int8 int4] [--llama-cpp FOLDER]

FOLDER holds llama-bench and llama-quantize, built for this processor; that also needs `pip install gguf`. llama.cpp
then gets the same weights, lengths and threads. Unlike yuloh, it rounds the activations to int8 beside integer weights.
"""

import argparse
import itertools
import json
import math
import runpy
import subprocess
import tempfile
import timeit
from pathlib import Path
from typing import Any

import paddle
from yuloh.devices.cpu import host

ROOT = Path(__file__).parents[1]
CHAT = runpy.run_path(str(ROOT / "examples" / "text" / "chat.py"))
WINDOW, PROMPT, TOKENS, ROUNDS = 512, 128, 16, 4
GGUF_TYPES = {"float32": "F32", "bfloat16": "BF16", "float16": "F16", "int8": "Q8_0", "int4": "Q4_0"}


def perplexity(model: paddle.nn.Layer, tokens: list[int]) -> float:
    """Over whole windows, each read without what comes before it."""
    losses = []
    for start in range(0, len(tokens) - WINDOW, WINDOW):
        window = paddle.to_tensor([tokens[start : start + WINDOW + 1]])
        losses.append(float(paddle.nn.functional.cross_entropy(model(window[:, :-1], {}, WINDOW)[0], window[0, 1:])))
    return math.exp(sum(losses) / len(losses))


def times(model: paddle.nn.Layer, tokens: list[int]) -> tuple[float, float]:
    """Of a token and of a prompt, in the best round."""
    prompt = min(timeit.repeat(lambda: model(paddle.to_tensor([tokens[:PROMPT]]), {}), number=1, repeat=ROUNDS))
    stream = CHAT["generate"](model, tokens[:PROMPT], {}, 0.0)
    list(itertools.islice(stream, TOKENS))
    return min(timeit.repeat(lambda: next(stream), number=TOKENS, repeat=ROUNDS)) / TOKENS, prompt


def write_gguf(model: Any, path: Path) -> None:
    """For timing only: it has no tokenizer, and the rows of queries and keys are not in llama.cpp's order."""
    import gguf

    config, file = model.config, gguf.GGUFWriter(path, "llama")
    file.add_block_count(config["num_hidden_layers"])
    file.add_context_length(config["max_position_embeddings"])
    file.add_embedding_length(config["hidden_size"])
    file.add_feed_forward_length(config["intermediate_size"])
    file.add_head_count(config["num_attention_heads"])
    file.add_head_count_kv(config["num_key_value_heads"])
    file.add_layer_norm_rms_eps(config["rms_norm_eps"])
    file.add_vocab_size(config["vocab_size"])
    file.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, x in model.state_dict().items():
        name = names.get_name(key if "lm_head" in key else f"model.{key}", [".weight"])
        file.add_tensor(name, (x.T if "_proj" in key or "lm_head" in key else x).numpy())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def peer_times(programs: Path, source: Path, dtype: str) -> tuple[float, float]:
    model = source.with_name("converted")
    subprocess.run([programs / "llama-quantize", source, model, GGUF_TYPES[dtype]], capture_output=True, check=True)

    def best(prompt: int, tokens: int, depth: int) -> float:
        options = {"-m": model, "-t": host.default_threads(), "-r": ROUNDS, "-p": prompt, "-n": tokens, "-d": depth}
        command = [programs / "llama-bench", "-o", "json", *map(str, itertools.chain(*options.items()))]
        return min(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]["samples_ns"]) / 1e9

    return best(0, TOKENS, PROMPT + TOKENS) / TOKENS, best(PROMPT, 0, 0)


def main() -> None:
    from pydoc_data.topics import topics

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("types", nargs="*", default=list(GGUF_TYPES))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--llama-cpp", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        if args.llama_cpp:
            write_gguf(CHAT["load"](args.model, "float32")[0], source)
        for dtype in args.types:
            model, tokenizer = CHAT["load"](args.model, dtype)
            tokens = tokenizer.encode(topics["execmodel"] + topics["objects"]).ids[: 4 * WINDOW + 1]
            ours = times(model, tokens)
            peers = peer_times(args.llama_cpp, source, dtype) if args.llama_cpp else (None, None)
            line = f"{dtype:9} perplexity {perplexity(model, tokens):6.2f}"
            for label, own, peer in zip(("token", f"{PROMPT} tokens of prompt"), ours, peers):
                line += f"   {label} {own * 1e3:5.1f} ms"
                if peer:
                    line += f" (llama.cpp {peer * 1e3:5.1f}, {peer / own:.2f}x)"
            print(line, flush=True)


if __name__ == "__main__":
    main()
