"""A tiny PaddleOCR-VL, PaddleX's vision-language reader, encodes an image and generates tokens with a cache."""

from _report import close, report, sampled
from _weights import normal, seed_weights
from paddlex.inference.models.doc_vlm.modeling import PaddleOCRVLForConditionalGeneration as Reader

import paddle

START, IMAGE = 126, 127
config = Reader.config_class(
    vocab_size=128,
    hidden_size=64,
    intermediate_size=128,
    num_attention_heads=4,
    num_key_value_heads=2,
    vision_start_token_id=START,
    image_token_id=IMAGE,
    rope_scaling={"mrope_section": [16, 24, 24], "type": "default"},
    vision_config={"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2},
)
model = Reader(config)
seed_weights(model)
model.eval()
prompt = paddle.to_tensor([[1, 9, START, *[IMAGE] * 6, 17, 33]])
inputs = {
    "input_ids": prompt,
    "attention_mask": paddle.ones_like(prompt),
    "pixel_values": paddle.to_tensor(normal("patches", 24, 3, 14, 14)),
    "image_grid_thw": paddle.to_tensor([[1, 4, 6]]),
}
with paddle.no_grad():
    logits = model(**inputs, return_dict=True).logits
tokens, score = model.generate(inputs, max_new_tokens=12)
report(logits=sampled(logits.numpy()), tokens=tokens.tolist(), score=close(score.numpy(), rtol=1e-3))
