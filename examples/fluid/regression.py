"""Linear regression as it was written in 2018: a `fluid` Program, a reader and a feeder, saved and served."""

import tempfile

import numpy as np

import paddle
import paddle.fluid as fluid

WEIGHTS, BIAS = np.array([2.0, -3.0, 0.5]), 4.0


def samples():
    random = np.random.RandomState(0)
    for _ in range(400):
        x = random.randn(3)
        yield x.astype("float32"), np.float32([x @ WEIGHTS + BIAS + 0.05 * random.randn()])


def main():
    x = fluid.layers.data(name="x", shape=[3], dtype="float32")
    y = fluid.layers.data(name="y", shape=[1], dtype="float32")
    prediction = fluid.layers.fc(input=x, size=1, act=None)
    cost = fluid.layers.mean(fluid.layers.square_error_cost(input=prediction, label=y))
    fluid.optimizer.SGD(learning_rate=0.05).minimize(cost)

    place = fluid.CPUPlace()
    executor, feeder = fluid.Executor(place), fluid.DataFeeder(place=place, feed_list=[x, y])
    executor.run(fluid.default_startup_program())
    reader = paddle.batch(paddle.reader.shuffle(samples, buf_size=100), batch_size=20)
    for epoch in range(5):
        for batch in reader():
            (loss,) = executor.run(fluid.default_main_program(), feed=feeder.feed(batch), fetch_list=[cost])
        print(f"epoch {epoch}: cost {loss.item():.4f}")

    with tempfile.TemporaryDirectory() as folder:
        fluid.io.save_inference_model(folder, ["x"], [prediction], executor)
        program, feeds, fetches = fluid.io.load_inference_model(folder, executor)
        (served,) = executor.run(program, feed={feeds[0]: np.ones((1, 3), "float32")}, fetch_list=fetches)
    print(f"at (1, 1, 1) the saved model predicts {served.item():.1f}; the truth is {WEIGHTS.sum() + BIAS:.1f}")


if __name__ == "__main__":
    main()
