"""Chat with a Llama from Hugging Face, by default SmolLM2. Needs `pip install huggingface_hub 'tokenizers<1'`."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import paddle
from paddle import nn
from paddle.incubate.nn.functional import fused_rotary_position_embedding
from paddle.nn import functional as F

Cache = dict[int, tuple[paddle.Tensor, paddle.Tensor]]  # each block's keys and values so far
SYSTEM = "You are a helpful assistant."


class RMSNorm(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        self.weight, self.epsilon = self.create_parameter([config["hidden_size"]]), config["rms_norm_eps"]

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return F.rms_norm(x, x.shape[-1:], self.weight, self.epsilon)[0]


def linears(**shapes: tuple[int, int]) -> nn.LayerDict:
    return nn.LayerDict({f"{name}_proj": nn.Linear(*shape, bias_attr=False) for name, shape in shapes.items()})


class Block(nn.Layer):
    """Its members have the names that the checkpoint uses."""

    def __init__(self, config: dict) -> None:
        super().__init__()
        width, hidden = config["hidden_size"], config["intermediate_size"]
        self.size = width // config["num_attention_heads"]
        shared = self.size * config["num_key_value_heads"]
        self.input_layernorm, self.post_attention_layernorm = RMSNorm(config), RMSNorm(config)
        self.self_attn = linears(q=(width, width), k=(width, shared), v=(width, shared), o=(width, width))
        self.mlp = linears(gate=(width, hidden), up=(width, hidden), down=(hidden, width))

    def forward(
        self, x: paddle.Tensor, angles: dict, mask: paddle.Tensor | None, cache: Cache, index: int
    ) -> paddle.Tensor:
        normed, heads = self.input_layernorm(x), [*x.shape[:2], -1, self.size]
        query, key, value = (self.self_attn[name](normed).reshape(heads) for name in ("q_proj", "k_proj", "v_proj"))
        query, key, _ = fused_rotary_position_embedding(query, key, **angles, use_neox_rotary_style=False)
        if index in cache:
            key, value = (paddle.concat(pair, 1) for pair in zip(cache[index], (key, value)))
        cache[index] = key, value
        x = x + self.self_attn["o_proj"](F.scaled_dot_product_attention(query, key, value, mask).flatten(2))
        normed = self.post_attention_layernorm(x)
        return x + self.mlp["down_proj"](F.swiglu(self.mlp["gate_proj"](normed), self.mlp["up_proj"](normed)))


class Llama(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        self.config = config
        self.embed_tokens = nn.Embedding(config["vocab_size"], config["hidden_size"])
        self.layers = nn.LayerList([Block(config) for _ in range(config["num_hidden_layers"])])
        self.norm = RMSNorm(config)
        self.lm_head = nn.Linear(config["hidden_size"], config["vocab_size"], bias_attr=False)

    def forward(self, tokens: paddle.Tensor, cache: Cache, last: int = 1) -> paddle.Tensor:
        """The logits after each of the `last` of `tokens`, which follow those in `cache`."""
        seen, size = cache[0][0].shape[1] if cache else 0, self.layers[0].size
        positions = paddle.arange(seen + tokens.shape[1])
        rates = self.config["rope_theta"] ** (paddle.arange(0, size, 2, "float32") / -size)
        turns = (positions[seen:, None].astype("float32") * rates).tile([1, 2])
        angles, mask = {"cos": turns.cos(), "sin": turns.sin()}, positions[seen:, None] >= positions
        x = self.embed_tokens(tokens)
        for index, block in enumerate(self.layers):
            x = block(x, angles, mask if tokens.shape[1] > 1 else None, cache, index)
        return self.lm_head(self.norm(x[:, -last:])).astype("float32")


def load(name: str, dtype: str) -> tuple[Llama, Tokenizer]:
    """`dtype` is a float type, or that of quantized weights, beside which the model computes in float32."""

    def fetch(file: str) -> Path:
        found = Path(name, file) if Path(name).is_dir() else try_to_load_from_cache(name, file)
        return Path(found if isinstance(found, (str, Path)) else hf_hub_download(name, file))

    config = json.loads(fetch("config.json").read_text())
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError(f"{name} is not a plain Llama")
    tokenizer = Tokenizer.from_file(str(fetch("tokenizer.json")))  # first, so that weights reuse what its parser frees
    weights = {key.removeprefix("model."): x for key, x in paddle.load(fetch("model.safetensors")).items()}
    for key, x in weights.items():
        weights[key] = x if dtype.startswith("int") else x.astype(dtype)
    weights.setdefault("lm_head.weight", weights["embed_tokens.weight"])
    with paddle.LazyGuard():
        model = Llama(config)
    # PyTorch stores [outputs, inputs]. The transposed view is read where it lies.
    model.load_state_dict(
        {key: x.T if "_proj" in key or "lm_head" in key else x for key, x in weights.items()}, assign=True
    )
    weights.clear()
    if dtype.startswith("int"):
        paddle.nn.quant.quantize_weights(model, dtype, skip=["lm_head"])
        paddle.nn.quant.quantize_weights(model, "int8")  # the head suffers most from 4 bits
        model.float()
    return model.eval().requires_grad_(False), tokenizer


@paddle.no_grad()
def generate(model: Llama, tokens: list[int], cache: Cache, top_p: float) -> Iterator[int]:
    """Tokens without end. With `top_p` 0 each is the likeliest. The latest is not yet in the cache."""
    while True:
        logits = model(paddle.to_tensor([tokens]), cache)[0]
        chosen = (
            paddle.tensor.top_p_sampling(F.softmax(logits), paddle.full([1], top_p))[1] if top_p else logits.argmax()
        )
        tokens = [chosen.item()]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", nargs="*", help="without any, each line of standard input is one")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--dtype", default="bfloat16", choices=["float32", "bfloat16", "float16", "int8", "int4"])
    parser.add_argument("--top-p", type=float, default=0.0, help="sample among the likeliest that add up to this")
    parser.add_argument("--tokens", type=int, default=200, help="the most in one answer")
    options = parser.parse_args()
    model, tokenizer = load(options.model, options.dtype)
    start, end = map(tokenizer.token_to_id, ("<|im_start|>", "<|im_end|>"))
    if start is None or end is None:
        parser.error(f"{options.model} does not use the ChatML format")
    tokenizer.encode_special_tokens = True  # so that a message cannot end its own turn

    def encode(text: str) -> list[int]:
        return tokenizer.encode(text, add_special_tokens=False).ids

    cache: Cache = {}
    unread = [start, *encode(f"system\n{SYSTEM}")]
    for message in options.messages or map(str.strip, sys.stdin):
        for text in (f"user\n{message}", "assistant\n"):
            unread += [end, *encode("\n"), start, *encode(text)]
        stream = DecodeStream(skip_special_tokens=True)
        for count, token in enumerate(generate(model, unread, cache, options.top_p), 1):
            print(stream.step(tokenizer, token) or "", end="", flush=True)
            if token == end or count >= options.tokens:
                break
        unread = [] if token == end else [token]
        print()


if __name__ == "__main__":
    main()
