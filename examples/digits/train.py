"""Train a CNN on handwritten digits, export it, and serve it."""

import tempfile
from pathlib import Path

import numpy as np
from tqdm import tqdm

import paddle
from paddle import inference, nn

EPOCHS = 15
BATCH = 64


def load_digits() -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), delimiter=",")
    table = np.random.default_rng(0).permutation(table)
    return (table[:, :64] / 16).astype("float32").reshape(-1, 1, 8, 8), table[:, 64].astype("int64")


def block(inputs: int, outputs: int) -> nn.Layer:
    return nn.Sequential(nn.Conv2D(inputs, outputs, 3, padding=1, bias_attr=False), nn.BatchNorm2D(outputs), nn.ReLU())


def train(images: np.ndarray, labels: np.ndarray) -> nn.Layer:
    model = nn.Sequential(
        block(1, 32), block(32, 32), nn.MaxPool2D(2), block(32, 64), nn.Flatten(), nn.Linear(1024, 10)
    )
    data = paddle.io.TensorDataset([paddle.to_tensor(images), paddle.to_tensor(labels)])
    loader = paddle.io.DataLoader(data, batch_size=BATCH, shuffle=True, drop_last=True)
    steps = EPOCHS * len(loader)
    schedule = paddle.optimizer.lr.CosineAnnealingDecay(3e-3, T_max=steps)
    optimizer = paddle.optimizer.AdamW(schedule, parameters=model.parameters())
    with tqdm(total=steps, desc="training", unit="step") as progress:
        for _ in range(EPOCHS):
            for x, y in loader:
                loss = nn.functional.cross_entropy(model(x), y)
                loss.backward()
                optimizer.step()
                optimizer.clear_grad()
                schedule.step()
                progress.set_postfix(loss=f"{loss.item():.4f}", refresh=False)
                progress.update()
    return model


def serve(prefix: str, images: np.ndarray) -> np.ndarray:
    predictor = inference.create_predictor(inference.Config(f"{prefix}.json", f"{prefix}.pdiparams"))
    predictor.get_input_handle("image").copy_from_cpu(images)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def main() -> float:
    paddle.seed(0)
    np.random.seed(0)
    images, labels = load_digits()
    held_out = len(images) // 4
    model = train(images[held_out:], labels[held_out:])
    model.eval()
    with tempfile.TemporaryDirectory() as folder:
        prefix = f"{folder}/digits"
        paddle.jit.save(model, prefix, [paddle.static.InputSpec([None, 1, 8, 8], "float32", "image")])
        print("exported", ", ".join(sorted(path.name for path in Path(folder).iterdir())))
        accuracy = float(np.mean(serve(prefix, images[:held_out]).argmax(1) == labels[:held_out]))
    print(f"test accuracy of the served model: {accuracy:.1%} of {held_out} images")
    return accuracy


if __name__ == "__main__":
    main()
