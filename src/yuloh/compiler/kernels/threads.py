"""The native half of the thread pool: the loop that walks a plan's steps, and the loop in which workers help it.

They share a board of 64-bit words. A step's unclaimed tasks are a range in one word. Even threads claim from its
front and odd ones from its back, so from step to step a thread tends to meet the data that it wrote.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from yuloh.compiler.kernels import readahead
from yuloh.compiler.loop_ir import BOOL, I8, I32, I64, INDEX, POINTER, Kernel, Pointer, Type, Value
from yuloh.compiler.schedule import JUMP

# Words that different threads write lie in different cache lines.
_BUSY, _RANGE, _FUNCTION, _WORDS, _BASES, _THREADS, _DONE = 0, 16, 17, 18, 19, 20, 32
YIELD_WORD = 1  # holds the system's function that lets another thread run
BOARD_WORDS = 48

_IDLE_SPINS = 150_000  # a few milliseconds, which bridge the Python between two eager ops


def _read(word: Pointer) -> Value:
    return word.kernel.emit("atomic_load", INDEX, word.address)


def _swap_if(word: Pointer, old: Value, new: Value) -> Value:
    return word.kernel.emit("atomic_swap_if", Type(BOOL), word.address, old, new)


def _wait(k: Kernel, board: Pointer, spins: Value) -> None:
    """Now and then give way, since on a busy machine the thread that is waited for may need this very core."""
    k.do("pause")
    with k.when((spins & 255).eq(255)):
        k.do("call", board[YIELD_WORD])


def _help(k: Kernel, board: Pointer, thread: Value, run: Callable[..., None]) -> Value:
    """Run tasks until none is left to claim, and return how many. A step stays posted until its last task is done."""
    from_back, count = (thread & 1).ne(0), k.variable(0)
    with k.forever():
        unclaimed = _read(board + _RANGE)
        front, back = unclaimed >> 32, unclaimed & 0xFFFFFFFF
        k.leave_if((front >= back) | (thread >= _read(board + _THREADS)))
        with k.when(_swap_if(board + _RANGE, unclaimed, unclaimed + k.select(from_back, -1, 1 << 32))):
            words, bases = board[_WORDS].bits(POINTER), Pointer(board.address, POINTER)[_BASES]
            run(board[_FUNCTION], words, bases, k.select(from_back, back - 1, front))
            count.set(count.get() + 1)
    with k.when(count.get() > 0):
        k.emit("atomic_add", INDEX, (board + _DONE).address, count.get())
    return count.get()


class Context(NamedTuple):
    """The board, how many threads may use it, and what a builtin needs of CPython and the C library."""

    board: Any
    threads: Any
    release_gil: Any  # 0 for a run that keeps it
    take_gil: Any
    add_reference: Any
    none: Any
    time: Any
    check_signals: Any  # 0 for a run that must not be cut short


def walk_kernel(k: Kernel, bytes_at: int, elements_at: int, table_at: int) -> None:
    """A CPython builtin, `walk(context, program, span, workspace, *arrays)`: three `bytes`, then NumPy arrays.

    A program counts its slots, and gives each an array and an offset. Then come three words for each step: its
    function, where its arguments start, and its tasks. The steps in `span` run; the first of all fills in the table of
    the slots' addresses. If another caller has the pool, this one runs alone. The workspace's first word is left
    holding the step that would come next.

    Once a second, between two tasks, Python's signal handlers run. If one raises, the other tasks are passed over.
    """
    objects = k.bases  # a builtin's second parameter lists its arguments
    k.is_tight = True

    def elements(number: Any) -> Pointer:
        field = Pointer(objects[number + 3], I8) + elements_at
        return Pointer(Pointer(field.address, POINTER).load(), I8)

    given, program, span = [Pointer((Pointer(objects[i], I8) + bytes_at).address, I64) for i in range(3)]
    context = Context(*[given[i] for i in range(len(Context._fields))])
    board, threads, scratch = Pointer(context.board.bits(POINTER), I64), context.threads, elements(0).address
    k.bases = Pointer((elements(0) + table_at).address, POINTER)
    with k.when(span[0].eq(0)), k.loop(0, program[0]) as slot:
        (k.bases + slot).store((elements(program[slot * 2 + 1]) + program[slot * 2 + 2]).address)
    steps = program + (program[0] * 2 + 1)
    state, second, goes_on = k.variable(0), k.variable(0), k.variable(k.constant(True, BOOL))
    with k.when(context.release_gil.ne(0)):
        state.set(k.emit("call", INDEX, context.release_gil))
        second.set(k.emit("call", INDEX, context.time, k.index(0)))

    def run(*task: Value) -> None:
        with k.when(goes_on.get()):
            k.do("call", *task, scratch)
            with k.when(context.check_signals.ne(0)):
                now = k.emit("call", INDEX, context.time, k.index(0))
                with k.when(now.ne(second.get())):
                    second.set(now)
                    k.do("call", context.take_gil, state.get())
                    goes_on.set(k.emit("call", Type(I32), context.check_signals).eq(0))
                    k.do("call", context.release_gil)

    leads = k.variable(k.constant(False, BOOL))
    with k.when(threads > 1):
        leads.set(_swap_if(board + _BUSY, k.index(0), k.index(1)))
    position = k.variable(span[0])
    with k.forever():
        i = position.get()
        k.leave_if((i >= span[1]) | ~goes_on.get())
        function, words, tasks = steps[i * 3], program + steps[i * 3 + 1], steps[i * 3 + 2]
        position.set(i + 1)
        with k.when(function.eq(JUMP)), k.when(k.pointer(words[0], BOOL).load().to(I64).eq(words[1])):
            position.set(i + words[2])
        with k.when(leads.get() & (tasks > 1)):
            (board + _FUNCTION).store(function)
            (Pointer(board.address, POINTER) + _WORDS).store(words.address)
            (Pointer(board.address, POINTER) + _BASES).store(k.bases.address)
            for word, value in ((_THREADS, threads), (_DONE, k.index(0)), (_RANGE, tasks)):
                k.do("atomic_store", (board + word).address, value)
            _help(k, board, k.index(0), run)
            with k.loop(0, 1 << 62) as spins:
                k.leave_if(_read(board + _DONE).eq(tasks))
                _wait(k, board, spins)
        with k.otherwise(), k.loop(0, tasks) as task:
            run(function, words.address, k.bases.address, task)
    Pointer(scratch, I64).store(position.get())
    with k.when(leads.get()):
        k.do("atomic_store", (board + _BUSY).address, k.index(0))
    with k.when(context.release_gil.ne(0)):
        k.do("call", context.take_gil, state.get())
    k.result = k.select(goes_on.get(), context.none, 0)
    k.do("call", context.add_reference, k.result)  # which passes over a null


def work_kernel(k: Kernel) -> None:
    """Help with whatever is posted on the board, which is this kernel's `words`. Return after a spell of idleness."""
    board, thread, scratch = k.words, k.parameter(), k.parameter(POINTER)
    k.is_tight = True
    idle, reader = k.variable(0), readahead.Reader(k, scratch)
    with k.loop(0, 1 << 62) as spins:
        helped = _help(k, board, thread, lambda *task: k.do("call", *task, scratch)) > 0
        wanted = _read(board + _BUSY).ne(0) & (thread < _read(board + _THREADS))
        idle.set(k.select(helped | wanted, 0, idle.get() + 1))
        k.leave_if(idle.get() > _IDLE_SPINS)
        with k.when(thread.eq(1)):
            reader.learn()
            reader.advance()
        _wait(k, board, spins)
