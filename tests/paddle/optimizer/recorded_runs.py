"""Short runs of every optimizer and schedule. To record them, run this file with paddlepaddle 3.3.1."""

import json
from pathlib import Path

import numpy as np

import paddle
from paddle import nn, optimizer, regularizer

RECORD = Path(__file__).with_suffix(".json")

OPTIMIZERS = [
    "SGD(0.1, ps, weight_decay=0.1, grad_clip=nn.ClipGradByValue(0.5))",
    "SGD(lr.StepDecay(0.1, 2), ps, weight_decay=L1Decay(0.1), grad_clip=nn.ClipGradByNorm(0.5))",
    "Momentum(0.05, 0.8, ps, True, 0.1, nn.ClipGradByGlobalNorm(0.5))",
    "Momentum(0.05, parameters=[{'params': ps[:1]}, {'params': ps[1:], 'learning_rate': 0.1, 'weight_decay': 0.3}])",
    "Adam(0.1, parameters=ps, weight_decay=0.1, amsgrad=True)",
    "Adam(0.1, parameters=[{'params': ps[:1]}, {'params': ps[1:], 'learning_rate': 0.5, 'beta1': 0.5}])",
    "AdamW(0.1, parameters=ps, weight_decay=0.2, apply_decay_param_fun=lambda name: '.w' in name)",
    "AdamW(0.1, parameters=[{'params': ps[:1], 'weight_decay': 0.5}, {'params': ps[1:]}])",
    "Adamax(0.1, parameters=ps)",
    "Adagrad(0.1, parameters=ps, initial_accumulator_value=0.1)",
    "Adadelta(1.0, parameters=ps)",
    "RMSProp(0.01, momentum=0.5, centered=True, parameters=ps)",
    "RMSProp(0.01, parameters=ps)",
    "Lamb(0.1, parameters=ps)",
    "NAdam(0.1, parameters=ps)",
    "RAdam(0.1, beta2=0.9, parameters=ps)",
    "Rprop(0.1, parameters=ps)",
    "ASGD(0.1, 3, ps)",
    "LBFGS(0.5, 2, history_size=3, parameters=ps)",
    "LBFGS(1.0, 2, 20, line_search_fn='strong_wolfe', parameters=ps)",
]
SCHEDULES = [
    "NoamDecay(16, 4)",
    "PiecewiseDecay([2, 5], [0.3, 0.2, 0.1])",
    "NaturalExpDecay(0.5, 0.1)",
    "InverseTimeDecay(0.5, 0.1)",
    "ExponentialDecay(0.5, 0.9)",
    "MultiStepDecay(0.5, [2, 5])",
    "StepDecay(0.5, 3)",
    "PolynomialDecay(0.5, 4, power=2.0)",
    "PolynomialDecay(0.5, 4, cycle=True)",
    "LinearWarmup(CosineAnnealingDecay(0.5, 5), 3, 0.0, 0.5)",
    "LambdaDecay(0.5, lambda epoch: 0.9**epoch)",
    "MultiplicativeDecay(0.5, lambda epoch: 1 - 0.01 * epoch)",
    "ReduceOnPlateau(0.5, patience=1, cooldown=1)",
    "CosineAnnealingDecay(0.5, 4, 0.1)",
    "CosineAnnealingWarmRestarts(0.5, 2, 2)",
    "LinearLR(0.5, 5)",
    "OneCycleLR(0.5, 12)",
    "OneCycleLR(0.5, 12, anneal_strategy='linear', three_phase=True)",
    "CyclicLR(0.1, 0.5, 2, 3, 'triangular2')",
    "CyclicLR(0.1, 0.5, 2, mode='exp_range', exp_gamma=0.9)",
]
X = np.cos(np.arange(12, dtype="float32")).reshape(4, 3)


def build(call):
    weights = nn.initializer.Assign(np.sin(np.arange(6, dtype="float32")).reshape(3, 2))
    with paddle.utils.unique_name.guard():
        layer = nn.Linear(3, 2, weights, nn.initializer.Constant(0.5))
    return layer, eval(call, {**vars(optimizer), **vars(regularizer), "nn": nn, "ps": layer.parameters()})


def loss_of(layer, x):
    return ((paddle.tanh(layer(x)) - x[:, :2]) ** 2).sum()


def train(layer, method, steps):
    def closure():
        method.clear_grad()
        loss = loss_of(layer, paddle.to_tensor(X))
        loss.backward()
        return loss

    for _ in range(steps):
        if isinstance(method, optimizer.LBFGS):
            method.step(closure)
        else:
            closure()
            method.step()
        if isinstance(method._learning_rate, optimizer.lr.LRScheduler):
            method._learning_rate.step()
    return np.concatenate([param.numpy().ravel() for param in layer.parameters()]).tolist()


def run_optimizer(call):
    layer, method = build(call)
    with paddle.utils.unique_name.guard():
        return {"weights": train(layer, method, 3 if "LBFGS" in call else 8), "keys": sorted(method.state_dict())}


def run_schedule(call):
    schedule, rates = eval(call, vars(optimizer.lr)), []
    for step in range(12):
        rates.append(schedule())
        schedule.step(*[max(5.0 - step, 3.0)] * ("Plateau" in call))
    return {"rates": rates, "keys": sorted(schedule.state_dict())}


if __name__ == "__main__":
    runs = {call: run_optimizer(call) for call in OPTIMIZERS} | {call: run_schedule(call) for call in SCHEDULES}
    RECORD.write_text(
        "{\n" + ",\n".join(f"{json.dumps(call)}: {json.dumps(run)}" for call, run in runs.items()) + "\n}\n"
    )
