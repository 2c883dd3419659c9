"""Train a CNN on scikit-learn's digits, resume it from a checkpoint, export it and serve it."""

import numpy as np
from _report import at_least, at_most, close, report
from _weights import seed_weights
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import paddle
from paddle import inference, nn


class Digits(paddle.io.Dataset):
    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.images = images
        self.labels = labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.int64]:
        return self.images[index], self.labels[index]


def build() -> tuple[nn.Layer, paddle.optimizer.Optimizer]:
    model = nn.Sequential(
        nn.Conv2D(1, 16, 3, padding=1, bias_attr=False),
        nn.BatchNorm2D(16),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Conv2D(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(512, 10),
    )
    return model, paddle.optimizer.Adam(3e-3, parameters=model.parameters())


def train(model: nn.Layer, optimizer: paddle.optimizer.Optimizer, data: Digits, epochs: int) -> list[float]:
    losses = []
    for _ in range(epochs):
        for images, labels in paddle.io.DataLoader(data, batch_size=64, num_workers=1):
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            losses.append(loss.item())
    return losses


def serve(prefix: str, images: np.ndarray) -> np.ndarray:
    predictor = inference.create_predictor(inference.Config(f"{prefix}.json", f"{prefix}.pdiparams"))
    predictor.get_input_handle("image").copy_from_cpu(images)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def main() -> None:
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype("float32")
    train_x, test_x, train_y, test_y = train_test_split(images, digits.target.astype("int64"), random_state=0)
    data = Digits(train_x, train_y)

    # Optimizer state is keyed by generated names. The guard restarts their numbering, as a new process would.
    with paddle.utils.unique_name.guard():
        model, optimizer = build()
        seed_weights(model)
        losses = train(model, optimizer, data, epochs=4)
        paddle.save(model.state_dict(), "digits.pdparams")
        paddle.save(optimizer.state_dict(), "digits.pdopt")
        uninterrupted = train(model, optimizer, data, epochs=1)

    model, optimizer = build()
    model.set_state_dict(paddle.load("digits.pdparams"))
    optimizer.set_state_dict(paddle.load("digits.pdopt"))
    resumed = train(model, optimizer, data, epochs=4)

    model.eval()
    logits = model(paddle.to_tensor(test_x)).numpy()
    paddle.jit.save(model, "export/digits", [paddle.static.InputSpec([None, 1, 8, 8], "float32", "image")])
    reloaded = paddle.jit.load("export/digits")(paddle.to_tensor(test_x[:7])).numpy()
    served = serve("export/digits", test_x)
    report(
        state_keys=list(model.state_dict()),
        optimizer_keys=sorted(optimizer.state_dict()),
        first_losses=close(losses[:8], rtol=2e-3),
        resume_error=at_most(np.abs(np.subtract(resumed[: len(uninterrupted)], uninterrupted)).max(), 1e-4),
        reload_error=at_most(np.abs(reloaded - logits[:7]).max(), 1e-3),
        serve_error=at_most(np.abs(served - logits).max(), 1e-3),
        accuracy=at_least(np.mean(served.argmax(1) == test_y), 0.96),
    )


if __name__ == "__main__":
    main()
