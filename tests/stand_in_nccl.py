"""A GPU with NCCL, where there is none: the stand-in GPU, and a double of the part of CuPy that `Link` uses.

A stream is a thread, and messages are files. A send ends only when it is received, as a large one does in NCCL. The
double fails where real hardware would race: if a call does not wait for the device's earlier work, or if its memory is
freed or changed before the device has waited for it. Until then, its results are garbage.
"""

import concurrent.futures
import importlib.machinery
import itertools
import os
import pickle
import sys
import tempfile
import time
import types
from pathlib import Path

import ml_dtypes
import numpy as np
from stand_in_gpu import StandIn

from yuloh.devices.grid.memory import Memory

# The numbers of nccl.h
TYPES = {"INT8": np.int8, "UINT8": np.uint8, "INT32": np.int32, "UINT32": np.uint32, "INT64": np.int64}
TYPES |= {"UINT64": np.uint64, "FLOAT16": np.float16, "FLOAT32": np.float32, "FLOAT64": np.float64}
TYPES |= {"BFLOAT16": ml_dtypes.bfloat16}
OPS = {"SUM": np.sum, "PROD": np.prod, "MAX": np.max, "MIN": np.min, "AVG": np.mean}
LOG = []  # "kernel", "wait", or the name of a call of NCCL


class Linked(StandIn):
    """As many GPUs as CUDA_VISIBLE_DEVICES names, of which a process may open one."""

    queued = 0  # kernels and copies

    def __init__(self, kind, index):
        super().__init__(kind, 0)
        self.index, self.bus_id = index, index
        Linked.only = self

    @classmethod
    def count(cls):
        return len(os.environ.get("CUDA_VISIBLE_DEVICES", "0,1,2,3").split(","))

    def launcher(self, kernel, launch):
        step = super().launcher(kernel, launch)

        def counted(bases, stream):
            self.queued += 1
            LOG.append("kernel")
            step(bases, stream)

        return counted

    def upload(self, buffer, data):
        self.queued += 1
        super().upload(buffer, data)


def _read(address, count, datatype):
    data = np.empty(count, list(TYPES.values())[datatype])
    Linked.only.read(Memory(address, data.nbytes), data.view(np.uint8))
    return data


def _write(address, data):
    StandIn.upload(Linked.only, Memory(address, data.nbytes), data.reshape(-1).view(np.uint8))


class Event:
    def __init__(self, stream):
        self.stream, self.queued, self.calls = stream, Linked.only.queued, list(stream.calls)

    @property
    def done(self):
        """Only once the results are in place, which is as late as can be."""
        return all(call.is_settled for call in self.calls)


class Stream:
    by_address = {}

    def __init__(self, null=False, ptds=False, non_blocking=False, priority=None):
        assert null or non_blocking, "the default stream would wait for this one"
        self.ptr, self.calls, self.queued = len(self.by_address), [], None
        self.thread = concurrent.futures.ThreadPoolExecutor(1)
        self.by_address[self.ptr] = self

    def record(self):
        self.calls = [call for call in self.calls if not call.is_settled]
        return Event(self)

    def wait_event(self, event):
        if self is Stream.null:
            LOG.append("wait")
            for call in event.calls:
                call.settle()
        else:
            assert event.stream is Stream.null
            self.queued = event.queued

    def synchronize(self):
        for call in self.calls:
            call.settle()


Stream.null = Stream(null=True)


class Call:
    """`work` takes the data of `sources`, and returns that of `targets`. Each is an address, a count and a type."""

    def __init__(self, name, stream, sources, targets, work):
        stream = Stream.by_address[stream]
        assert stream is not Stream.null and stream.queued == Linked.only.queued, "it would race with earlier kernels"
        LOG.append(name)
        self.targets, self.is_settled = targets, False
        self.future = stream.thread.submit(work, *[_read(*source) for source in sources])
        for target in targets:
            _write(target[0], np.full(_read(*target).nbytes, 0x7B, np.uint8))
        self.before = {place: _read(*place).tobytes() for place in [*sources, *targets]}
        stream.calls.append(self)

    def settle(self):
        if not self.is_settled:
            results = self.future.result()
            assert all(_read(*place).tobytes() == data for place, data in self.before.items()), "its memory was reused"
            for target, data in zip(self.targets, results, strict=True):
                assert data.nbytes == len(self.before[target]), "the ranks disagree on a size"
                _write(target[0], data)
            self.is_settled = True


def _until(condition):
    while not condition():
        time.sleep(1e-3)


class NcclCommunicator:
    group = None  # the sends and receives since `groupStart`

    def __init__(self, ndev, commId, rank):
        assert isinstance(commId, bytes) and len(commId) == 128
        self.folder, self.count, self.rank = Path(commId.rstrip(b"\0").decode()), ndev, rank
        self.serials = {(a, b): itertools.count() for a in range(ndev) for b in range(ndev)}
        gpus = self._gathered("init", Linked.only.bus_id)
        if len(set(gpus)) < ndev:
            raise NcclError("Duplicate GPU detected")

    def _path(self, source, target):
        return self.folder / f"{source}-{target}-{next(self.serials[source, target])}"

    def _swap(self, call, sent, sources):
        paths = [self._path(self.rank, peer) for peer, _ in sent]
        for path, (_, data) in zip(paths, sent):
            path.with_suffix(".new").write_bytes(pickle.dumps((call, data)))
            path.with_suffix(".new").rename(path)
        found = []
        for path, peer in zip(
            [self._path(peer, self.rank) if peer != self.rank else None for peer in sources], sources
        ):
            path = path or paths[[peer for peer, _ in sent].index(peer)]
            _until(path.exists)
            theirs, data = pickle.loads(path.read_bytes())
            assert theirs == call, f"the ranks disagree: {theirs} and {call}"
            found.append(data)
            path.unlink()
        _until(lambda: not any(path.exists() for path in paths))
        return found

    def _gathered(self, call, data):
        return self._swap(call, [(peer, data) for peer in range(self.count)], range(self.count))

    def _collective(self, name, stream, source, target, combine, *settings):
        def work(data):
            return [combine(np.stack(self._gathered((name, source[1:], *settings), data)))]

        Call(name, stream, [source], [target], work)

    @staticmethod
    def _reduced(stack, op):
        return np.asarray(list(OPS.values())[op](stack, 0)).astype(stack.dtype)

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        places = (sendbuf, count, datatype), (recvbuf, count, datatype)
        self._collective("allReduce", stream, *places, lambda stack: self._reduced(stack, op), op)

    def reduce(self, sendbuf, recvbuf, count, datatype, op, root, stream):
        places = (sendbuf, count, datatype), (recvbuf, count, datatype)
        self._collective(
            "reduce", stream, *places, lambda x: self._reduced(x, op) if root == self.rank else x[0], op, root
        )

    def broadcast(self, sendbuff, recvbuff, count, datatype, root, stream):
        places = (sendbuff, count, datatype), (recvbuff, count, datatype)
        self._collective("broadcast", stream, *places, lambda stack: stack[root], root)

    def reduceScatter(self, sendbuf, recvbuf, recvcount, datatype, op, stream):
        places = (sendbuf, recvcount * self.count, datatype), (recvbuf, recvcount, datatype)
        self._collective(
            "reduceScatter", stream, *places, lambda x: np.split(self._reduced(x, op), self.count)[self.rank], op
        )

    def allGather(self, sendbuf, recvbuf, count, datatype, stream):
        places = (sendbuf, count, datatype), (recvbuf, count * self.count, datatype)
        self._collective("allGather", stream, *places, lambda stack: stack)

    def send(self, sendbuf, count, datatype, peer, stream):
        self.group.append((self, stream, True, peer, (sendbuf, count, datatype)))

    def recv(self, recvbuf, count, datatype, peer, stream):
        self.group.append((self, stream, False, peer, (recvbuf, count, datatype)))

    def check_async_error(self):
        pass

    def destroy(self):
        pass

    def abort(self):
        pass


class NcclError(RuntimeError):
    pass


def groupStart():
    NcclCommunicator.group = []


def groupEnd():
    calls, NcclCommunicator.group = NcclCommunicator.group, None
    if calls:
        ((comm, stream),) = {call[:2] for call in calls}
        sent, received = ({call[3]: call[4] for call in calls if call[2] is is_send} for is_send in (True, False))
        work = lambda *data: comm._swap("send", list(zip(sent, data)), list(received))  # noqa: E731
        Call("sendRecv", stream, list(sent.values()), list(received.values()), work)


def get_unique_id():
    return tempfile.mkdtemp(dir=".").encode().ljust(128, b"\0")


def _module(name, **members):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members, __spec__=importlib.machinery.ModuleSpec(name, None))
    return module


def install():
    """Put the double in CuPy's place."""
    members = {f"NCCL_{name}": number for table in (TYPES, OPS) for number, name in enumerate(table)}
    members |= {each.__name__: each for each in (NcclCommunicator, NcclError, groupStart, groupEnd, get_unique_id)}
    nccl = _module("cupy.cuda.nccl", available=True, **members)
    _module("cupy", cuda=_module("cupy.cuda", Stream=Stream, nccl=nccl))
