"""The thread pool, and the way into native code. Workers are Python threads that spend their time without the GIL."""

from __future__ import annotations

import array
import ctypes
import os
import struct
import threading

from yuloh.compiler import jit
from yuloh.compiler.kernels import readahead
from yuloh.compiler.kernels.threads import BOARD_WORDS, YIELD_WORD, Context, walk_kernel, work_kernel
from yuloh.compiler.target import SCRATCH_BYTES
from yuloh.core.pool import aligned
from yuloh.devices.cpu import host
from yuloh.devices.cpu.builtins import ADDRESS, BYTES_AT, FIELDS_AT, address_of, builtin, immortal

_BRIEF, _ALONE, _SHARED = range(3)


class ThreadPool:
    def __init__(self) -> None:
        code = jit.load(host.targets()["host"], walk_kernel, BYTES_AT, FIELDS_AT, SCRATCH_BYTES)
        self.walk, self.walk_address = builtin(code), code.address  # walk(context, program, span, workspace, *arrays)
        self._standing = immortal(array.array("q", [0, 0, 0]))
        self.forget_workers()

    def forget_workers(self) -> None:
        """Start afresh, as a forked child must: it inherits the board and the locks, but not the threads."""
        if os.name == "nt":
            give_way, time = ctypes.CDLL("kernel32").SwitchToThread, ctypes.CDLL("ucrtbase")._time64
        else:
            give_way, time = ctypes.CDLL(None).sched_yield, ctypes.CDLL(None).time
        self._board = immortal(aligned(BOARD_WORDS * 8).view("int64"))
        self._board[:] = 0
        self._board[YIELD_WORD] = address_of(give_way)
        self._lock = threading.Lock()
        self._alarms: list[threading.Lock] = []
        self._asleep: set[int] = set()
        self._default = host.default_threads()
        api = ctypes.pythonapi
        calls = address_of(api.PyEval_SaveThread), address_of(api.PyEval_RestoreThread), address_of(api.Py_IncRef)
        self._most = max(host.usable_cores(), self._default)
        self._contexts = [
            [
                struct.pack("8Q", *Context(self._board.ctypes.data, threads, *calls, id(None), address_of(time), check))
                for check in (0, address_of(api.PyErr_CheckSignals))
            ]
            for threads in range(self._most + 1)
        ]
        alone = self._contexts[1][True]
        brief = struct.pack("8Q", *Context(*struct.unpack("8Q", alone))._replace(release_gil=0, check_signals=0))
        immortal((brief, self._contexts))
        self._standing[_BRIEF], self._standing[_ALONE] = id(brief), id(alone)
        self._standing[_SHARED] = id(alone) if self._default == 1 else 0

    def standing_context(self, is_shared: bool, keeps_gil: bool) -> int:
        """The address of a word that holds the default context, or 0 until `context` has woken the workers."""
        return int(self._standing.buffer_info()[0]) + 8 * (_SHARED if is_shared else _BRIEF if keeps_gil else _ALONE)

    def context(self, threads: int | None, interruptible: bool) -> bytes:
        """What `walk` needs to run on this thread, with workers up to `threads` in all. Those are woken."""
        threads = self._default if threads is None else min(threads, self._most)
        if threads > 1 and (self._asleep or len(self._alarms) < threads - 1):
            self._wake(threads)
        return self._contexts[threads][interruptible]

    def _wake(self, threads: int) -> None:
        with self._lock:
            while len(self._alarms) < threads - 1:
                alarm = threading.Lock()
                alarm.acquire()
                self._alarms.append(alarm)
                arguments = immortal(jit.load(host.targets()["host"], work_kernel)), len(self._alarms), alarm
                threading.Thread(target=self._work, args=arguments, name="yuloh", daemon=True).start()
            for thread in [thread for thread in self._asleep if thread < threads]:
                self._asleep.remove(thread)
                self._alarms[thread - 1].release()
            if threads >= self._default:
                self._standing[_SHARED] = id(self._contexts[self._default][True])

    def _work(self, code: jit.Code, thread: int, alarm: threading.Lock) -> None:
        work = ctypes.CFUNCTYPE(None, ADDRESS, ADDRESS, ctypes.c_int64, ADDRESS)(code.address)
        board, scratch = self._board, aligned(SCRATCH_BYTES + readahead.TABLE_BYTES)
        while True:
            work(board.ctypes.data, None, thread, scratch.ctypes.data)
            with self._lock:
                self._asleep.add(thread)
                if thread < self._default:
                    self._standing[_SHARED] = 0
            alarm.acquire()


THREADS = ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=THREADS.forget_workers)
