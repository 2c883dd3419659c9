"""What the language-model jobs share: a tiny decoder's sizes, a text to learn, training and generation."""

from typing import Any

import paddle

SIZES = {
    "vocab_size": 128,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VERSES = ["one oar moves a heavy boat upstream\x02", "the tide carries green tea to ports\x02"]
TOKENS = [list(verse.encode()) for verse in VERSES]


def train(model: paddle.nn.Layer, rate: float, steps: int) -> list[float]:
    """Learn `VERSES` by heart, so that no later choice of token is a near tie; return the losses."""
    tokens = paddle.to_tensor(TOKENS)
    weights = [weight for weight in model.parameters() if not weight.stop_gradient]
    optimizer = paddle.optimizer.AdamW(rate, parameters=weights, grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0))
    losses = []
    for _ in range(steps):
        optimizer.clear_grad()
        loss = model(input_ids=tokens[:, :-1], labels=tokens[:, 1:])[0]
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def complete(model: paddle.nn.Layer, **options: Any) -> tuple[list[str], list[float]]:
    """Continue a prompt from each verse, the shorter one padded on the left; return the texts and their scores."""
    prompts = paddle.to_tensor([TOKENS[0][:7], [0, 0, 0, *TOKENS[1][:4]]])
    mask = (prompts != 0).astype("int64")
    positions = (mask.cumsum(-1) - 1).clip(min=0)
    ids, scores = model.generate(prompts, attention_mask=mask, position_ids=positions, max_new_tokens=34, **options)
    return [bytes(row).decode() for row in ids.tolist()], scores.flatten().tolist()
