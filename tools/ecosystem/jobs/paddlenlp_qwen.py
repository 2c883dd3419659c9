"""paddlenlp's Qwen2 learns two verses, is saved and reloaded, and recites them with a key-value cache."""

import _paddlenlp  # noqa: F401
from _language import SIZES, TOKENS, complete, train
from _report import close, report, sampled
from _weights import gradient_norms, seed_weights
from paddlenlp.transformers import AutoModelForCausalLM, Qwen2Config, Qwen2ForCausalLM

import paddle

model = Qwen2ForCausalLM(Qwen2Config(**SIZES))
seed_weights(model)
logits = model(paddle.to_tensor(TOKENS), return_dict=True).logits
losses = train(model, 3e-3, steps=1)
norms = gradient_norms(model)
losses += train(model, 3e-3, steps=39)

model.save_pretrained("model", safe_serialization=True)
model = AutoModelForCausalLM.from_pretrained("model", dtype="float32")
model.eval()
texts, scores = complete(model, decode_strategy="greedy_search", use_cache=True)
report(
    logits=sampled(logits.numpy()),
    gradient_norms=close(norms, rtol=1e-3),
    losses=close(losses[::4], rtol=1e-3),
    greedy=texts,
    scores=close(scores, rtol=1e-2),
    uncached=complete(model, decode_strategy="greedy_search", use_cache=False)[0],
    beam=complete(model, decode_strategy="beam_search", num_beams=2)[0],
    nucleus=complete(model, decode_strategy="sampling", top_k=5, top_p=0.1)[0],  # Only the best token survives.
)
