"""paddleformers' Llama learns two verses, is saved and reloaded, recites them with a cache, and is tuned by LoRA.

Its Trainer is left out: it fails on Paddle 3.3.1 without a GPU.
"""

from _language import SIZES, TOKENS, complete, train
from _report import close, report, sampled
from _weights import seed_weights
from paddleformers.peft import LoRAConfig, LoRAModel
from paddleformers.transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

import paddle

config = LlamaConfig(**SIZES, fuse_rms_norm=False)  # Paddle has the fused kernel only on GPUs.
model = LlamaForCausalLM(config)
seed_weights(model)
logits = model(paddle.to_tensor(TOKENS), return_dict=True).logits
losses = train(model, 3e-3, steps=40)

model.save_pretrained("model")
model = AutoModelForCausalLM.from_pretrained("model", dtype="float32", fuse_rms_norm=False)
model.eval()
texts, scores = complete(model, decode_strategy="greedy_search", use_cache=True)

lora = LoRAConfig(target_modules=[".*_proj"], r=4, lora_alpha=4, dtype="float32")
adapted = LoRAModel(LlamaForCausalLM(config), lora)
seed_weights(adapted, gain=0.5)
adapted.mark_only_lora_as_trainable()
report(
    logits=sampled(logits.numpy()),
    losses=close(losses[::4], rtol=1e-3),
    greedy=texts,
    scores=close(scores, rtol=1e-2),
    lora_losses=close(train(adapted, 3e-3, steps=6), rtol=1e-3),
)
