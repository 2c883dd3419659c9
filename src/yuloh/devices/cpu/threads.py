"""The thread pool. Workers are Python threads that spend their time in native code, without the GIL."""

from __future__ import annotations

import ctypes
import os
import threading

from yuloh.compiler import jit
from yuloh.compiler.kernels.threads import BOARD_WORDS, YIELD_WORD, walk_kernel, work_kernel
from yuloh.compiler.target import SCRATCH_BYTES
from yuloh.devices.cpu import host
from yuloh.devices.cpu.memory import Block

_ADDRESS, _INT = ctypes.c_void_p, ctypes.c_int64


def _new_board() -> Block:
    give_way = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
    block = Block(BOARD_WORDS * 8)
    words = block.bytes.view("int64")
    words[:] = 0
    words[YIELD_WORD] = ctypes.cast(give_way, _ADDRESS).value
    return block


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.block = Block(SCRATCH_BYTES)


class ThreadPool:
    def __init__(self) -> None:
        self._scratch = _Scratch()
        walk = jit.address_of(host.targets()["host"], walk_kernel)
        self._walk = ctypes.CFUNCTYPE(None, _ADDRESS, ctypes.c_char_p, _INT, _ADDRESS, _ADDRESS, _INT)(walk)
        self.forget_workers()

    def forget_workers(self) -> None:
        """Start afresh, as a forked child must: it inherits the board and the locks, but not the threads."""
        self._board = _new_board()
        self._lock = threading.Lock()
        self._alarms: list[threading.Lock] = []
        self._asleep: set[int] = set()
        self._most = host.usable_cores()
        self._default = host.default_threads()

    def run(self, steps: int, count: int, bases: bytes, threads: int | None) -> None:
        """Walk a table of steps on this thread, with workers up to `threads` in all."""
        threads = self._default if threads is None else min(threads, self._most)
        if threads > 1 and (self._asleep or len(self._alarms) < threads - 1):
            self._wake(threads)
        self._walk(steps, bases, count, self._scratch.block.address, self._board.address, threads)

    def _wake(self, threads: int) -> None:
        with self._lock:
            while len(self._alarms) < threads - 1:
                alarm = threading.Lock()
                alarm.acquire()
                self._alarms.append(alarm)
                arguments = jit.address_of(host.targets()["host"], work_kernel), len(self._alarms), alarm
                threading.Thread(target=self._work, args=arguments, name="yuloh", daemon=True).start()
            for thread in [thread for thread in self._asleep if thread < threads]:
                self._asleep.remove(thread)
                self._alarms[thread - 1].release()

    def _work(self, address: int, thread: int, alarm: threading.Lock) -> None:
        work = ctypes.CFUNCTYPE(None, _ADDRESS, _ADDRESS, _INT, _ADDRESS)(address)
        board, scratch = self._board, self._scratch.block
        while True:
            work(board.address, None, thread, scratch.address)
            with self._lock:
                self._asleep.add(thread)
            alarm.acquire()


THREADS = ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=THREADS.forget_workers)
