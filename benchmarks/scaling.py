"""ResNet-18 on one-thread ranks: throughput beside PyTorch's DDP on Gloo, and the memory of sharding stage 3."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time


def images_per_second(step, options, ranks):
    times = []
    for _ in range(3 + options.steps):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return ranks * options.batch / statistics.median(times[3:])


def paddle_step(model, optimizer, batch, size):
    import paddle

    x, y = paddle.randn([batch, 3, size, size]), paddle.randint(0, 1000, [batch])

    def step():
        paddle.nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        optimizer.clear_grad()

    return step


def yuloh_rank(options):
    import paddle

    model = paddle.DataParallel(paddle.vision.models.resnet18())
    optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
    step = paddle_step(model, optimizer, options.batch, options.size)
    return images_per_second(step, options, paddle.distributed.get_world_size())


def memory_rank(stage3):
    """The MB of the arrays behind the parameters and Adam's state, after a step."""
    import paddle

    model = paddle.vision.models.resnet18()
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    if stage3:
        model, optimizer, _ = paddle.distributed.sharding.group_sharded_parallel(model, optimizer, "p_g_os")
    paddle_step(model, optimizer, 2, 64)()
    arrays = [x._storage.array for x in (*model.parameters(), *optimizer.state_dict().values())]
    return max(paddle.distributed.fleet.util.all_gather(sum(array.nbytes for array in arrays) / 1e6))


def torch_rank(options, rank, ranks, store):
    import torch
    from torch import nn

    def conv(inputs, outputs, size, stride):
        return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))

    class Block(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            self.body = nn.Sequential(
                conv(inputs, outputs, 3, outputs // inputs), nn.ReLU(), conv(outputs, outputs, 3, 1)
            )
            self.skip = nn.Identity() if inputs == outputs else conv(inputs, outputs, 1, 2)

        def forward(self, x):
            return (self.body(x) + self.skip(x)).relu()

    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem, head = [conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    model = nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head, nn.Linear(512, 1000))
    model = nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)
    x, y = torch.randn(options.batch, 3, options.size, options.size), torch.randint(1000, [options.batch])

    def step():
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        optimizer.zero_grad()

    return images_per_second(step, options, ranks)


def measure(role, ranks, peers=None):
    """Start a job of this script, and return the figure that its first rank prints."""
    script = [os.path.abspath(__file__), *sys.argv[1:], "--role", role]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        commands = [[sys.executable, "-m", "paddle.distributed.launch", f"--nproc_per_node={ranks}", *script]]
        if peers:
            commands = [[peers, *script, "--place", str(rank), str(ranks), f"{folder}/store"] for rank in range(ranks)]
        jobs = [subprocess.Popen(x, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) for x in commands]
        printed = [job.communicate()[0] for job in jobs]
    if any(job.returncode for job in jobs):
        sys.exit(f"{role} failed on {ranks} ranks:\n{printed[0]}")
    return float(printed[0].split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="a Python that has PyTorch")
    parser.add_argument("--batch", type=int, default=16, help="images for each rank")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--role", help=argparse.SUPPRESS)
    parser.add_argument("--place", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role == "torch":
        print(torch_rank(options, *map(int, options.place[:2]), options.place[2]))
    elif options.role:
        print(yuloh_rank(options) if options.role == "yuloh" else memory_rank(options.role == "stage3"))
    else:
        for role, peers in [("yuloh", None), ("torch", options.peers)][: 1 + bool(options.peers)]:
            one, two = (measure(role, ranks, peers and os.path.abspath(peers)) for ranks in (1, 2))
            print(f"{role}: {one:.1f} images/s on one rank, {two:.1f} on two: {two / one:.2f}x")
        whole, sliced = measure("whole", 1), measure("stage3", 4)
        print(f"parameters and Adam's state: {whole:.1f} MB alone, {sliced:.1f} on each of four: {sliced / whole:.1%}")


if __name__ == "__main__":
    main()
