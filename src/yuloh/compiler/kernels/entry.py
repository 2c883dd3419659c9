"""A plan as a CPython builtin, which checks its operands, allocates its results and hands them to `walk_kernel`."""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.loop_ir import BOOL, I8, I32, I64, INDEX, POINTER, Kernel, Pointer, Type, Value

# The fields of a NumPy array and of a list, in words after the object header.
_ELEMENTS, _NDIM, _STRIDES = 0, 1, 3
_LENGTH = 0
ANY_STRIDE = -1 << 63  # of an axis of one element
ARRAYS_AT = 4  # among the arguments of `walk`


class Shared(NamedTuple):
    """What all entries have in common. `is_busy` guards their one workspace, and only changes under the GIL."""

    is_busy: Any
    listeners: Any  # a list. While it holds any, Python runs the plans and times their steps
    walk: Any
    array_type: Any
    new_array: Any
    new_tuple: Any
    set_item: Any
    add_reference: Any
    drop_reference: Any
    vectorcall: Any


class Entry(NamedTuple):
    """The start of the `bytes` that is the builtin's first argument.

    Then come, for each operand, its rank and strides; and for each result, the function that allocates it or else 0,
    its rank, NumPy dtype, shape and strides.
    """

    shared: Any
    operands: Any
    results: Any
    context: Any  # the address of a word that holds it, or 0 while workers must first be woken
    arguments: Any  # of `walk`, in which the context, the operands and the results are filled in
    in_python: Any  # the function that computes the same
    on_other_strides: Any


def entry_kernel(k: Kernel, bytes_at: int, fields_at: int) -> None:
    """`entry(description, *arrays)` returns the one result, or a tuple of several."""
    objects, count = k.bases + 1, k.parameter() - 1
    k.is_tight = True

    def at_address(word: Value) -> Pointer:
        return Pointer(word.bits(POINTER), I64)

    def fields(x: Value) -> Pointer:
        return Pointer((Pointer(x, I8) + fields_at).address, I64)

    def call(function: Value, *arguments: Any) -> Value:
        return k.emit("call", INDEX, function, *[k.index(x) if isinstance(x, int) else x for x in arguments])

    words = Pointer((Pointer(k.bases[0], I8) + bytes_at).address, I64)
    entry = Entry(*[words[i] for i in range(len(Entry._fields))])
    busy, arguments, at = at_address(entry.shared), at_address(entry.arguments), k.variable(len(Entry._fields))
    shared = Shared(*[busy[i] for i in range(len(Shared._fields))])

    fits = k.variable(k.constant(True, BOOL))
    with k.loop(0, entry.operands) as i:
        array, record = fields(objects[i]), words + at.get()
        fits.set(fits.get() & Pointer((array + _NDIM).address, I32).load().to(I64).eq(record[0]))
        with k.when(fits.get()), k.loop(0, record[0]) as axis:
            wanted = record[axis + 1]
            fits.set(fits.get() & (wanted.eq(ANY_STRIDE) | at_address(array[_STRIDES])[axis].eq(wanted)))
        at.set(at.get() + record[0] + 1)

    context, returned = at_address(entry.context).load(), k.variable(0)
    is_free = shared.is_busy.eq(0) & context.ne(0) & fields(shared.listeners.bits(POINTER))[_LENGTH].eq(0)
    with k.when(fits.get() & is_free):
        busy.store(k.index(1))
        arguments.store(context)
        with k.loop(0, entry.operands) as i:
            (Pointer(arguments.address, POINTER) + ARRAYS_AT + i).store(objects[i])
        with k.when(entry.results > 1):
            returned.set(call(shared.new_tuple, entry.results))
        made = k.variable(k.select(entry.results > 1, returned.get(), 1))  # the latest object, or 0 after an error
        with k.loop(0, entry.results) as i:
            k.leave_if(made.get().eq(0))
            record = words + at.get()
            allocate, rank, dtype, shape = record[0], record[1], record[2], record + 3
            with k.when(allocate.ne(0)):
                made.set(call(shared.vectorcall, allocate, 0, 0, 0))
            with k.otherwise():
                k.do("call", shared.add_reference, dtype)
                layout = shape.address, (shape + rank).address
                made.set(call(shared.new_array, shared.array_type, dtype, rank, *layout, 0, 0, 0))
            (arguments + ARRAYS_AT + entry.operands + i).store(made.get())
            with k.when(entry.results > 1):
                k.emit("call", Type(I32), shared.set_item, returned.get(), i, made.get())
            with k.otherwise():
                returned.set(made.get())
            at.set(at.get() + rank * 2 + 3)
        with k.when(made.get().ne(0)):
            made.set(call(shared.walk, 0, arguments.address))
            k.do("call", shared.drop_reference, made.get())
        busy.store(k.index(0))
        with k.when(made.get().eq(0)):
            k.do("call", shared.drop_reference, returned.get())
            returned.set(0)
    with k.otherwise():
        function = k.select(fits.get(), entry.in_python, entry.on_other_strides)
        returned.set(call(shared.vectorcall, function, objects.address, count, 0))
    k.result = returned.get()
