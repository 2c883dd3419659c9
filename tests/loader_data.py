"""Datasets that a worker can import where it is a new interpreter."""

import os

import numpy as np

from paddle import io


class Samples(io.Dataset):
    def __init__(self, trouble=int):
        self.trouble = trouble

    def __len__(self):
        return 7

    def __getitem__(self, index):
        if index == 5:
            self.trouble()
        return {"image": np.full(50_000, index, "float32"), "pid": os.getpid(), "name": f"{index}.png"}


class Stream(io.IterableDataset):
    def __iter__(self):
        info = io.get_worker_info()
        return iter(range(info.id, 7, info.num_workers) if info else range(7))


class Quotients(io.IterableDataset):
    def __init__(self, resumes):
        self.resumes = resumes

    def __iter__(self):
        return map((6).__floordiv__, [1, 0, 2, 3]) if self.resumes else (6 // n for n in [1, 0, 2, 3])
