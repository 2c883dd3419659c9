"""Continue a prompt with GPT-2 weights from Hugging Face. Needs `pip install huggingface_hub 'tokenizers<1'`."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import paddle
from paddle import nn
from paddle.nn import functional as F

Cache = dict[int, tuple[paddle.Tensor, paddle.Tensor]]  # each block's keys and values so far


class Block(nn.Layer):
    """Its members have the names that the checkpoint uses."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.ln_1, self.ln_2 = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.LayerDict({"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)})
        self.mlp = nn.LayerDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})

    def forward(self, x: paddle.Tensor, mask: paddle.Tensor, cache: Cache, index: int) -> paddle.Tensor:
        query, key, value = self.attn["c_attn"](self.ln_1(x)).unflatten(-1, [3, self.heads, -1]).unbind(2)
        if index in cache:
            key, value = (paddle.concat(pair, 1) for pair in zip(cache[index], (key, value)))
        cache[index] = key, value
        x = x + self.attn["c_proj"](F.scaled_dot_product_attention(query, key, value, mask).flatten(2))
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate=True))


class GPT2(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width, self.end = config["n_embd"], config["eos_token_id"]
        self.wte, self.wpe = nn.Embedding(config["vocab_size"], width), nn.Embedding(config["n_positions"], width)
        self.h = nn.LayerList([Block(width, config["n_head"]) for _ in range(config["n_layer"])])
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens: paddle.Tensor, cache: Cache) -> paddle.Tensor:
        """The logits after each of `tokens`, which follow those in `cache`."""
        seen = cache[0][0].shape[1] if cache else 0
        positions = paddle.arange(seen + tokens.shape[1])
        mask = positions[seen:, None] >= positions
        x = self.wte(tokens) + self.wpe(positions[seen:])
        for index, block in enumerate(self.h):
            x = block(x, mask, cache, index)
        return paddle.matmul(self.ln_f(x), self.wte.weight, transpose_y=True)


def load(name: str) -> tuple[GPT2, Tokenizer]:
    def fetch(file: str) -> Path:
        return Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file))

    with paddle.LazyGuard():
        model = GPT2(json.loads(fetch("config.json").read_text()))
    weights = {key.removeprefix("transformer."): x for key, x in paddle.load(fetch("model.safetensors")).items()}
    model.load_state_dict({key: weights[key] for key in model.state_dict()}, assign=True)
    return model.eval().requires_grad_(False), Tokenizer.from_file(str(fetch("tokenizer.json")))


def generate(model: GPT2, tokens: list[int], count: int) -> Iterator[int]:
    """The likeliest tokens, one at a time. Each step computes only the newest position."""
    cache: Cache = {}
    for _ in range(min(count, len(model.wpe.weight) - len(tokens))):
        tokens = [model(paddle.to_tensor([tokens]), cache)[0, -1].argmax().item()]
        if tokens == [model.end]:
            return
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The old boat left the harbour at dawn, and")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on the hub, or a folder")
    parser.add_argument("--tokens", type=int, default=30, help="the most to add")
    options = parser.parse_args()
    model, tokenizer = load(options.model)
    prompt = tokenizer.encode(options.prompt).ids or [model.end]
    print(options.prompt + tokenizer.decode(list(generate(model, prompt, options.tokens))))


if __name__ == "__main__":
    main()
