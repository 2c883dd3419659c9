"""A small plan as a CPython builtin, which checks its operands, allocates its results and runs under the GIL."""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.loop_ir import BOOL, I8, I32, I64, INDEX, POINTER, Kernel, Pointer, Type, Value

# The fields of a NumPy array, in words after its object header.
_ELEMENTS, _NDIM, _STRIDES = 0, 1, 3


class Entry(NamedTuple):
    """The start of the `bytes` that the builtin has as its `self`.

    Then come, for each operand, its slot, rank and strides; for each result, its slot, rank, NumPy dtype, shape and
    strides; and for each step, its function, the address of its arguments, and its tasks.
    """

    operands: Any
    results: Any
    steps: Any
    table: Any  # of the slots' addresses
    scratch: Any
    otherwise: Any  # the Python function for operands with other strides
    array_type: Any
    new_array: Any
    new_tuple: Any
    set_item: Any
    add_reference: Any
    drop_reference: Any
    vectorcall: Any


def entry_kernel(k: Kernel, bytes_at: int, fields_at: int) -> None:
    """`entry(*arrays)` returns the one result, or a tuple of several."""
    objects, count = k.bases, k.parameter()
    k.is_tight = True
    words = Pointer((Pointer(k.words.address, I8) + bytes_at).address, I64)
    entry = Entry(*[words[i] for i in range(len(Entry._fields))])
    table, at = Pointer(entry.table.bits(POINTER), I64), k.variable(len(Entry._fields))

    def fields(array: Value) -> Pointer:
        return Pointer((Pointer(array, I8) + fields_at).address, I64)

    def call(function: Value, *arguments: Any) -> Value:
        return k.emit("call", INDEX, function, *[k.index(x) if isinstance(x, int) else x for x in arguments])

    fits = k.variable(k.constant(True, BOOL))
    with k.loop(0, entry.operands) as i:
        array, record = fields(objects[i]), words + at.get()
        (table + record[0]).store(array[_ELEMENTS])
        fits.set(fits.get() & Pointer((array + _NDIM).address, I32).load().to(I64).eq(record[1]))
        with k.when(fits.get()), k.loop(0, record[1]) as axis:
            fits.set(fits.get() & Pointer(array[_STRIDES].bits(POINTER), I64)[axis].eq(record[axis + 2]))
        at.set(at.get() + record[1] + 2)

    returned = k.variable(0)
    with k.when(fits.get()):
        with k.when(entry.results > 1):
            returned.set(call(entry.new_tuple, entry.results))
        with k.loop(0, k.select((entry.results > 1) & returned.get().eq(0), 0, entry.results)) as i:
            record = words + at.get()
            slot, rank, dtype, shape = record[0], record[1], record[2], record + 3
            k.do("call", entry.add_reference, dtype)
            made = call(entry.new_array, entry.array_type, dtype, rank, shape.address, (shape + rank).address, 0, 0, 0)
            with k.when(made.eq(0)):  # no memory
                k.do("call", entry.drop_reference, returned.get())
                returned.set(0)
            k.leave_if(made.eq(0))
            (table + slot).store(fields(made.bits(POINTER))[_ELEMENTS])
            with k.when(entry.results > 1):
                k.emit("call", Type(I32), entry.set_item, returned.get(), i, made)
            with k.otherwise():
                returned.set(made)
            at.set(at.get() + rank * 2 + 3)
        with k.loop(0, k.select(returned.get().eq(0), 0, entry.steps)) as i:
            step = words + (at.get() + i * 3)
            with k.loop(0, step[2]) as task:
                k.do("call", step[0], step[1], entry.table, task, entry.scratch)
    with k.otherwise():
        returned.set(call(entry.vectorcall, entry.otherwise, objects.address, count, 0))
    k.result = returned.get()
