"""paddleseg's own training loop teaches PP-LiteSeg to find discs and squares in PNG files."""

from pathlib import Path

import numpy as np
from _report import at_least, close, report, sampled
from _weights import gradient_norms, seed_weights
from paddleseg import core, datasets, models, transforms
from PIL import Image, ImageDraw
from sklearn.metrics import jaccard_score

import paddle


def write_dataset(count: int) -> None:
    random = np.random.default_rng(0)
    for index in range(count):
        mask = Image.new("L", (96, 96))
        disc_x, disc_y, square_x, square_y = random.integers(0, 52, size=4).tolist()
        ImageDraw.Draw(mask).ellipse((disc_x, disc_y, disc_x + 44, disc_y + 44), fill=1)
        ImageDraw.Draw(mask).rectangle((square_x, square_y, square_x + 32, square_y + 32), fill=2)
        picture = 160 * np.eye(3)[np.array(mask)] + random.uniform(0, 90, size=(96, 96, 3))
        Image.fromarray(picture.astype("uint8")).save(f"{index}.png")
        mask.save(f"{index}-mask.png")
    Path("list.txt").write_text("".join(f"{index}.png {index}-mask.png\n" for index in range(count)))


write_dataset(4)
train_set = datasets.Dataset("train", ".", [transforms.Normalize()], num_classes=3, train_path="list.txt")
model = models.PPLiteSeg(3, models.backbones.STDC1(), arm_out_chs=[32, 64, 128], seg_head_inter_chs=[32, 64, 64])
seed_weights(model)
# CrossEntropyLoss, and Ohem with a smaller min_kept, multiply float by int tensors, which Paddle 3.3.1 refuses.
criteria = [models.OhemCrossEntropyLoss(min_kept=10**6), models.DiceLoss(), models.LovaszSoftmaxLoss()]

batch = next(iter(paddle.io.DataLoader(train_set, batch_size=4)))
outputs = model(batch["img"])
losses = [criterion(output, batch["label"].astype("int64")) for criterion, output in zip(criteria, outputs)]
sum(losses).backward()
norms = gradient_norms(model)
model.clear_gradients()

# One batch holds the whole set, so the shuffle has no effect. paddleseg's progress log fails on 0-d losses.
schedule = paddle.optimizer.lr.PolynomialDecay(0.03, decay_steps=30, power=0.9)
optimizer = paddle.optimizer.Momentum(schedule, parameters=model.parameters(), weight_decay=4e-5)
core.train(
    model,
    train_set,
    optimizer=optimizer,
    iters=30,
    batch_size=4,
    log_iters=100,
    losses={"types": criteria, "coef": [1, 1, 1]},
)

# core.evaluate concatenates 0-d tensors, which Paddle 3.3.1 refuses; this is the inference step inside it.
model.eval()
found = core.infer.inference(model, batch["img"])
predicted, truth = found.argmax(1).numpy(), batch["label"].numpy()
mean_iou = jaccard_score(truth.ravel(), predicted.ravel(), average="macro")
report(
    logits=sampled(outputs[0].numpy(), rtol=1e-3),
    losses=close([loss.item() for loss in losses], rtol=1e-3),
    gradient_norms=close(norms, rtol=2e-2),
    checkpoint=sorted(path.name for path in Path("output/iter_30").iterdir()),
    mean_iou=at_least(mean_iou, 0.7),
)
