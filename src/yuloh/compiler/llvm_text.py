"""Renders the loop IR as LLVM assembly."""

from __future__ import annotations

import itertools
import struct
from typing import Any

import numpy as np

from yuloh.compiler.loop_ir import (
    BF16,
    BOOL,
    BYTES,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    POINTER,
    U8,
    Kernel,
    Statement,
    Type,
    Value,
)

_NAMES = {
    F32: "float",
    F64: "double",
    BOOL: "i1",
    I8: "i8",
    U8: "i8",
    I16: "i16",
    BF16: "i16",
    F16: "i16",
    I32: "i32",
    I64: "i64",
    POINTER: "ptr",
}
_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_INTEGER_OPS = {"add", "sub", "mul", "udiv", "urem", "and", "or", "xor", "shl", "ashr", "lshr"}
_INTRINSICS = {"fma": "fmuladd", "abs": "fabs"}


def _type(type: Type) -> str:
    return _lanes_of(_NAMES[type.element], type.lanes)


def _lanes_of(name: str, lanes: int) -> str:
    return name if lanes == 1 else f"<{lanes} x {name}>"


def _suffix(type: Type) -> str:
    name = {POINTER: "p0", U8: I8, BF16: I16, F16: I16}.get(type.element, type.element)
    return name if type.lanes == 1 else f"v{type.lanes}{name}"


def _literal(number: Any, element: str) -> str:
    if element == BOOL:
        return "true" if number else "false"
    if element in (F32, F64):
        rounded = float(np.float32(number)) if element == F32 else number
        return f"0x{struct.pack('>d', rounded).hex()}"
    return str(int(number))


def render(kernel: Kernel) -> str:
    """A module with one function, named `kernel`."""
    return _Renderer(kernel).module()


class _Renderer:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.lines: list[str] = []
        self.names: dict[Value, str] = {}
        self.serials = itertools.count()
        self.declarations: dict[str, None] = {}
        self.exits: list[str] = []

    def module(self) -> str:
        for value in (*self.kernel.parameters, *self.kernel.variables):
            self.names[value] = self.fresh()
        self.lines += [f"{self.names[slot]} = alloca {_type(slot.type)}" for slot in self.kernel.variables]
        self.lines.append("%mode = alloca i32")
        self.block(self.kernel.body)
        parameters = ", ".join(map(self.typed, self.kernel.parameters))
        width = self.kernel.target.lanes * 32
        attributes = f'nounwind "no-builtins" "prefer-vector-width"="{width}" "min-legal-vector-width"="{width}"'
        returned = "void" if self.kernel.result is None else self.typed(self.kernel.result)
        head = f"define {returned.split()[0]} @kernel({parameters}) {attributes} {{"
        return "\n".join([head, *self.lines, f"ret {returned}", "}", *self.declarations])

    def fresh(self) -> str:
        return f"%v{next(self.serials)}"

    def name(self, value: Value) -> str:
        if value.constant is None:
            return self.names[value]
        element, lanes = value.type
        numbers = value.constant if isinstance(value.constant, tuple) else (value.constant,) * lanes
        if lanes == 1:
            return _literal(numbers[0], element)
        return f"<{', '.join(f'{_NAMES[element]} {_literal(number, element)}' for number in numbers)}>"

    def typed(self, value: Value) -> str:
        return f"{_type(value.type)} {self.name(value)}"

    def let(self, expression: str) -> str:
        name = self.fresh()
        self.lines.append(f"{name} = {expression}")
        return name

    def intrinsic(self, name: str, result: str, *arguments: str) -> str:
        types = [
            argument[: argument.index(">") + 1] if argument[0] == "<" else argument.split()[0] for argument in arguments
        ]
        self.declarations[f"declare {result} @llvm.{name}({', '.join(types)})"] = None
        return f"call {result} @llvm.{name}({', '.join(arguments)})"

    def block(self, statements: list[Statement]) -> None:
        for statement in statements:
            method = getattr(self, f"on_{statement.opcode}", self.arithmetic)
            text = method(statement, *statement.operands)
            if statement.result is not None:
                self.names[statement.result] = self.let(text)
            elif text is not None:
                self.lines.append(text)

    def arithmetic(self, statement: Statement, x: Value, *rest: Value) -> str:
        opcode = statement.opcode
        if opcode in (_FLOAT_OPS if x.type.is_float else _INTEGER_OPS):
            return f"{_FLOAT_OPS[opcode] if x.type.is_float else opcode} {self.typed(x)}, {self.name(rest[0])}"
        if opcode == "neg":
            return f"fneg {self.typed(x)}"
        name = f"{_INTRINSICS.get(opcode, opcode)}.{_suffix(x.type)}"
        return self.intrinsic(name, _type(x.type), *map(self.typed, (x, *rest)))

    def on_compare(self, statement: Statement, x: Value, y: Value) -> str:
        test = statement.detail
        if x.type.is_float:
            return f"fcmp {'une' if test == 'ne' else 'o' + test} {self.typed(x)}, {self.name(y)}"
        sign = "" if test in ("eq", "ne") else "u" if x.type.element == BOOL else "s"
        return f"icmp {sign}{test} {self.typed(x)}, {self.name(y)}"

    def on_select(self, statement: Statement, *operands: Value) -> str:
        return f"select {', '.join(map(self.typed, operands))}"

    def on_convert(self, statement: Statement, x: Value) -> str:
        assert statement.result is not None
        source, to = x.type, statement.result.type
        grows = BYTES[to.element] > BYTES[source.element]
        if source.is_float and not to.is_float:
            return self.truncated(x, to)
        if source.is_float:
            opcode = "fpext" if grows else "fptrunc"
        elif source.element in (BOOL, U8):
            opcode = "uitofp" if to.is_float else "zext"
        else:
            opcode = "sitofp" if to.is_float else "sext" if grows else "trunc"
        return f"{opcode} {self.typed(x)} to {_type(to)}"

    def truncated(self, x: Value, to: Type) -> str:
        """Out of range it is poison. `freeze` makes that x86's least integer; Arm, which saturates, is told to."""
        if self.kernel.target.is_x86:
            return f"freeze {_type(to)} {self.let(f'fptosi {self.typed(x)} to {_type(to)}')}"
        wide = Type(I64 if to.element == I64 else I32, to.lanes)
        bound = 1 << 8 * BYTES[wide.element] - 1
        size = self.let(self.intrinsic(f"fabs.{_suffix(x.type)}", _type(x.type), self.typed(x)))
        fits = self.let(f"fcmp olt {_type(x.type)} {size}, {self.name(self.kernel.constant(float(bound), *x.type))}")
        whole, least = self.let(f"fptosi {self.typed(x)} to {_type(wide)}"), self.kernel.constant(-bound, *wide)
        chosen = f"select {_lanes_of('i1', to.lanes)} {fits}, {_type(wide)} {whole}, {self.typed(least)}"
        return chosen if wide == to else f"trunc {_type(wide)} {self.let(chosen)} to {_type(to)}"

    def recast(self, x: Value, type: str) -> str:
        return f"{type} {self.let(f'bitcast {self.typed(x)} to {type}')}"

    def on_from_half(self, statement: Statement, x: Value) -> str:
        return f"fpext {self.recast(x, _lanes_of('half', x.type.lanes))} to {_lanes_of('float', x.type.lanes)}"

    def on_to_half(self, statement: Statement, x: Value) -> str:
        half = _lanes_of("half", x.type.lanes)
        return f"bitcast {half} {self.let(f'fptrunc {self.typed(x)} to {half}')} to {_lanes_of('i16', x.type.lanes)}"

    def on_to_bfloat_flushing(self, statement: Statement, x: Value) -> str:
        rounded = self.let(self.intrinsic("x86.avx512bf16.cvtneps2bf16.512", "<16 x bfloat>", self.typed(x)))
        return f"bitcast <16 x bfloat> {rounded} to <16 x i16>"

    def on_scale(self, statement: Statement, x: Value, exponent: Value) -> str:
        given = self.typed(x), self.typed(exponent), self.typed(x), "i16 -1", "i32 4"  # all lanes, the usual rounding
        return self.intrinsic("x86.avx512.mask.scalef.ps.512", _type(x.type), *given)

    def on_pick(self, statement: Statement, table: Value, lanes: Value) -> str:
        return self.intrinsic("x86.avx512.permvar.sf.512", _type(table.type), self.typed(table), self.typed(lanes))

    def on_dot(self, statement: Statement, total: Value, x: Value, y: Value) -> str:
        name, result = statement.detail, _type(total.type)
        if x.type.element == I16:
            return f"add {self.typed(total)}, {self.let(self.intrinsic(name, result, self.typed(x), self.typed(y)))}"
        taken = {BF16: _lanes_of("bfloat", x.type.lanes), U8: result, I8: _type(x.type)}[x.type.element]
        return self.intrinsic(name, result, self.typed(total), self.recast(x, taken), self.recast(y, taken))

    def on_bitcast(self, statement: Statement, x: Value) -> str:
        assert statement.result is not None
        opcode = "inttoptr" if statement.result.type.element == POINTER else "bitcast"
        return f"{opcode} {self.typed(x)} to {_type(statement.result.type)}"

    def on_splat(self, statement: Statement, x: Value) -> str:
        assert statement.result is not None
        vector, lanes = _type(statement.result.type), statement.result.type.lanes
        first = self.let(f"insertelement {vector} poison, {self.typed(x)}, i32 0")
        return f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"

    def on_shuffle(self, statement: Statement, x: Value, y: Value) -> str:
        lanes = statement.detail
        if len(lanes) == 1:
            return f"extractelement {self.typed(x)}, i32 {lanes[0]}"
        chosen = self.kernel.constant(lanes, I32, len(lanes))
        return f"shufflevector {self.typed(x)}, {self.typed(y)}, {self.typed(chosen)}"

    def on_offset(self, statement: Statement, address: Value, by: Value) -> str:
        return f"getelementptr {_NAMES[statement.detail]}, {self.typed(address)}, {self.typed(by)}"

    def masked(self, verb: str, type: Type, address: Value, mask: Value | None, value: Value | None = None) -> str:
        name = f"masked.{verb}.{_suffix(type)}.{_suffix(address.type)}"
        lanes = self.typed(self.kernel.constant(True, BOOL, type.lanes) if mask is None else mask)
        place = (self.typed(address), "i32 1", lanes)
        if value is None:
            return self.intrinsic(name, _type(type), *place, f"{_type(type)} zeroinitializer")
        return self.intrinsic(name, "void", self.typed(value), *place)

    def on_load(self, statement: Statement, address: Value, mask: Value | None = None) -> str:
        assert statement.result is not None
        type = statement.result.type
        if mask is not None or statement.opcode == "gather":
            return self.masked(statement.opcode, type, address, mask)
        return f"load {_type(type)}, {self.typed(address)}, align 1"

    def on_store(self, statement: Statement, value: Value, address: Value, mask: Value | None = None) -> str:
        if mask is not None or statement.opcode == "scatter":
            return self.masked(statement.opcode, value.type, address, mask, value)
        return f"store {self.typed(value)}, {self.typed(address)}, align 1"

    on_gather, on_scatter = on_load, on_store

    def on_prefetch(self, statement: Statement, address: Value) -> str:
        return self.intrinsic(
            "prefetch.p0", "void", self.typed(address), "i32 0", f"i32 {4 - statement.detail}", "i32 1"
        )

    def on_settle(self, statement: Statement, x: Value) -> str:
        if x.type.lanes * BYTES[x.type.element] == 64 and not self.kernel.target.has("avx512f"):
            return f"freeze {self.typed(x)}"  # a vector wider than any register
        if x.type.element == POINTER:
            return f'call ptr asm "", "=r,0"({self.typed(x)})'
        register = "v" if self.kernel.target.is_x86 else "w"
        return f'call {_type(x.type)} asm sideeffect "", "={register},0"({self.typed(x)})'

    def on_get(self, statement: Statement, slot: Value) -> str:
        return f"load {_type(slot.type)}, ptr {self.name(slot)}"

    def on_set(self, statement: Statement, slot: Value, value: Value) -> str:
        return f"store {self.typed(value)}, ptr {self.name(slot)}"

    def on_loop(self, statement: Statement) -> None:
        top, done = self.fresh(), self.fresh()
        self.lines += [f"br label {top}", f"{top[1:]}:"]
        self.exits.append(done)
        self.block(statement.detail)
        self.exits.pop()
        self.lines += [f"br label {top}", f"{done[1:]}:"]

    def on_leave(self, statement: Statement, condition: Value) -> None:
        stay = self.fresh()
        self.lines += [f"br {self.typed(condition)}, label {self.exits[-1]}, label {stay}", f"{stay[1:]}:"]

    def on_branch(self, statement: Statement, condition: Value) -> None:
        *sides, done = self.fresh(), self.fresh(), self.fresh()
        self.lines.append(f"br {self.typed(condition)}, label {sides[0]}, label {sides[1]}")
        for label, body in zip(sides, statement.detail):
            self.lines.append(f"{label[1:]}:")
            self.block(body)
            self.lines.append(f"br label {done}")
        self.lines.append(f"{done[1:]}:")

    def on_call(self, statement: Statement, function: Value, *arguments: Value) -> str:
        callee = self.let(f"inttoptr {self.typed(function)} to ptr")
        result = "void" if statement.result is None else _type(statement.result.type)
        return f"call {result} {callee}({', '.join(map(self.typed, arguments))})"

    def on_float_mode(self, statement: Statement) -> str:
        if not self.kernel.target.is_x86:
            return self.intrinsic("aarch64.get.fpcr", "i64")
        self.lines.append(self.intrinsic("x86.sse.stmxcsr", "void", "ptr %mode"))
        return f"zext i32 {self.let('load i32, ptr %mode')} to i64"

    def on_set_float_mode(self, statement: Statement, mode: Value) -> str:
        if not self.kernel.target.is_x86:
            return self.intrinsic("aarch64.set.fpcr", "void", self.typed(mode))
        self.lines.append(f"store i32 {self.let(f'trunc {self.typed(mode)} to i32')}, ptr %mode")
        return self.intrinsic("x86.sse.ldmxcsr", "void", "ptr %mode")

    def on_pause(self, statement: Statement) -> str:
        if self.kernel.target.is_x86:
            return self.intrinsic("x86.sse2.pause", "void")
        return self.intrinsic("aarch64.isb", "void", "i32 15")

    def on_atomic_load(self, statement: Statement, address: Value) -> str:
        return f"load atomic i64, {self.typed(address)} acquire, align 8"

    def on_atomic_store(self, statement: Statement, address: Value, value: Value) -> str:
        return f"store atomic {self.typed(value)}, {self.typed(address)} release, align 8"

    def on_atomic_add(self, statement: Statement, address: Value, value: Value) -> str:
        return f"atomicrmw add {self.typed(address)}, {self.typed(value)} acq_rel"

    def on_atomic_swap_if(self, statement: Statement, *operands: Value) -> str:
        pair = self.let(f"cmpxchg {', '.join(map(self.typed, operands))} acq_rel acquire")
        return f"extractvalue {{i64, i1}} {pair}, 1"
