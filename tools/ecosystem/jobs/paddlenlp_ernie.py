"""paddlenlp's Trainer fine-tunes ERNIE on padded sentences; the model is then exported and served."""

from pathlib import Path
from typing import Any

import _paddlenlp  # noqa: F401
import numpy as np
from _report import at_most, close, report
from _weights import seed_weights
from paddlenlp.data import DataCollatorWithPadding
from paddlenlp.trainer import Trainer, TrainerCallback, TrainingArguments
from paddlenlp.transformers import ErnieConfig, ErnieForSequenceClassification, ErnieTokenizer

import paddle

REVIEWS = {
    "good fresh tea": 1,
    "bad tea": 0,
    "the boat is very good": 1,
    "the boat is slow and bad": 0,
    "fresh and fast": 1,
    "very slow": 0,
    "the tea is stale": 0,
    "fast boat": 1,
}
losses = []


class RecordLoss(TrainerCallback):
    def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" in logs:
            losses.append(logs["loss"])


words = ["[PAD]", "[CLS]", "[SEP]", "[MASK]", "[UNK]", *sorted(set(" ".join(REVIEWS).split()))]
Path("vocab.txt").write_text("\n".join(words))
tokenizer = ErnieTokenizer("vocab.txt")
examples = [dict(tokenizer(text), labels=label) for text, label in REVIEWS.items()]
collate = DataCollatorWithPadding(tokenizer)

config = ErnieConfig(
    vocab_size=len(words),
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    hidden_dropout_prob=0.0,
    attention_probs_dropout_prob=0.0,
    num_labels=2,
)
model = ErnieForSequenceClassification(config)
seed_weights(model)
# One batch holds the whole set, so the shuffle has no effect.
arguments = TrainingArguments(
    "output",
    device="cpu",
    max_steps=12,
    per_device_train_batch_size=8,
    learning_rate=1e-3,
    warmup_steps=2,
    weight_decay=0.01,
    logging_steps=1,
    save_steps=12,
    report_to=["none"],
    disable_tqdm=True,
)
trainer = Trainer(
    model,
    args=arguments,
    data_collator=collate,
    train_dataset=examples,
    tokenizer=tokenizer,
    callbacks=[RecordLoss()],
    compute_metrics=lambda _: {},  # Without one, predict drops the logits.
)
trainer.train()
logits = trainer.predict(examples).predictions

model = ErnieForSequenceClassification.from_pretrained("output/checkpoint-12")
model.eval()
paddle.jit.save(paddle.jit.to_static(model, [paddle.static.InputSpec([None, None], "int64", "ids")]), "export/ernie")
predictor = paddle.inference.create_predictor(paddle.inference.Config("export/ernie.json", "export/ernie.pdiparams"))
served = [predictor.run([collate(part)["input_ids"]])[0].numpy() for part in (examples[:2], examples[2:])]
report(
    losses=close(losses, rtol=2e-3),
    logits=close(logits, rtol=2e-3),
    checkpoint=sorted(path.name for path in Path("output/checkpoint-12").iterdir()),
    serve_error=at_most(np.abs(np.concatenate(served) - logits).max(), 1e-4),
)
