"""Measure a running `server.py`: python load.py sample.npy --clients 4"""

import argparse
import statistics
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sample", type=Path)
parser.add_argument("--url", default="http://127.0.0.1:8000/predict")
parser.add_argument("--clients", type=int, default=4)
parser.add_argument("--requests", type=int, default=200)
options = parser.parse_args()


def seconds_for(body: bytes) -> float:
    start = time.perf_counter()
    with urllib.request.urlopen(options.url, body) as response:
        response.read()
    return time.perf_counter() - start


start = time.perf_counter()
with ThreadPoolExecutor(options.clients) as pool:
    times = list(pool.map(seconds_for, [options.sample.read_bytes()] * options.requests))
rate = len(times) / (time.perf_counter() - start)
print(
    f"{rate:.1f} requests a second; median {statistics.median(times) * 1e3:.0f} ms, longest {max(times) * 1e3:.0f} ms"
)
