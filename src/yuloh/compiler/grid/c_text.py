"""Renders a thread's loop IR as CUDA C or OpenCL C. The text holds only names and numbers made here."""

from __future__ import annotations

import math
from typing import NamedTuple

from yuloh.compiler.grid.formulas import QUAD
from yuloh.compiler.grid.kernel import Program
from yuloh.compiler.grid.routines import Routine
from yuloh.compiler.grid.threads import PAIR, THREADS, ThreadKernel
from yuloh.compiler.loop_ir import BOOL, F32, F64, I8, I16, I32, I64, POINTER, U8, Statement, Value


class Dialect(NamedTuple):
    """`prelude` defines the types and functions that the rendered statements use."""

    warp: int
    prelude: str
    header: str  # with places for the buffers' parameters, and for how many buffers and words there are
    parameter: str
    buffer: str
    word: str


CUDA = Dialect(
    32,
    """
typedef signed char i8; typedef unsigned char u8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned u32; typedef unsigned long long u64; typedef float f32; typedef double f64;
typedef uint2 pair; typedef uint4 quad;
#define GLOBAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BARRIER __syncthreads()
#define make_pair make_uint2
#define make_quad make_uint4
#define i32_as_f32 __int_as_float
#define f32_as_i32 __float_as_int
#define i64_as_f64 __longlong_as_double
#define f64_as_i64 __double_as_longlong
#define swap_i32(at, old, x) atomicCAS((i32*)(at), old, x)
#define swap_i64(at, old, x) atomicCAS((u64*)(at), (u64)(old), (u64)(x))
#define INLINE static __device__ __forceinline__
INLINE f32 from_half(i16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
INLINE i16 to_half(f32 x) { i16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
INLINE f32 round_to_bfloat(f32 x) {
#if __CUDA_ARCH__ >= 800
  u32 y; asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(y) : "f"(x), "f"(0.0f)); return i32_as_f32(y);
#else
  u32 u = f32_as_i32(x); return ROUNDED;
#endif
}
""",
    "struct Arguments {{ char *buffers[{buffers}]; i64 words[{words}]; }};\n"
    f'extern "C" __global__ void __launch_bounds__({THREADS}) {{name}}(const Arguments given)',
    "",
    "given.buffers[{0}]",
    "given.words[{0}]",
)
OPENCL = Dialect(
    1,
    """
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
typedef char i8; typedef uchar u8; typedef short i16; typedef int i32; typedef long i64;
typedef uint u32; typedef ulong u64; typedef float f32; typedef uint2 pair;
#define f64 double
#define quad uint4
#define GLOBAL global
#define SHARED local
#define THREAD get_local_id(0)
#define BLOCK get_group_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define make_pair (uint2)
#define make_quad (uint4)
#define i32_as_f32(x) as_float((i32)(x))
#define f32_as_i32 as_int
#define i64_as_f64 as_double
#define f64_as_i64 as_long
#define swap_i32(at, old, x) atomic_cmpxchg((volatile global i32*)(at), old, x)
#define swap_i64(at, old, x) atom_cmpxchg((volatile global i64*)(at), old, x)
f32 from_half(i16 x) { return vload_half(0, (half*)&x); }
i16 to_half(f32 x) { i16 y; vstore_half(x, 0, (half*)&y); return y; }
f32 round_to_bfloat(f32 x) { u32 u = f32_as_i32(x); return ROUNDED; }
""",
    "kernel void {name}({parameters}global const i64 *words)",
    "global char *buffer{0}, i64 start{0}, ",
    "buffer{0} + start{0}",
    "words[{0}]",
)
_ROUNDED = "i32_as_f32(x != x ? 0x7fc00000u : (u + 0x7fffu + (u >> 16 & 1u)) & 0xffff0000u)"

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^", "ashr": ">>"}
# On integers these are done without a sign, so that they wrap around.
_UNSIGNED = {"add": "+", "sub": "-", "mul": "*", "udiv": "/", "urem": "%", "shl": "<<", "lshr": ">>"}
_TESTS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_TYPES = {name: name for name in (F32, F64, BOOL, I8, U8, I16, I32, I64, PAIR, QUAD)} | {POINTER: "GLOBAL char *"}


def _literal(value: Value) -> str:
    element, number = value.type.element, value.constant
    if element == BOOL:
        return "true" if number else "false"
    if not value.type.is_float:
        return f"({element}){number % (1 << 64)}ul" if abs(number) >= 1 << 31 else f"({element})({int(number)})"
    if math.isinf(number):
        return f"({element})({'-' * (number < 0)}i32_as_f32(0x7f800000))"
    return f"({float(number)!r}{'f' * (element == F32)})"


class _Renderer:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.names: dict[Value, str] = {}
        self.lines: list[str] = []

    def name(self, value: Value) -> str:
        return _literal(value) if value.constant is not None else self.names.setdefault(value, f"v{len(self.names)}")

    def block(self, statements: list[Statement]) -> None:
        for opcode, result, operands, detail in statements:
            names = [self.name(x) for x in operands]
            if opcode in ("loop", "branch"):
                self.lines.append("for (;;) {" if opcode == "loop" else f"if ({names[0]}) {{")
                self.block(detail if opcode == "loop" else detail[0])
                self.lines.append("}")
            elif result is None:
                self.lines.append(f"{self.action(opcode, operands, names, detail)};")
            else:
                element = result.type.element
                text = self.expression(opcode, element, operands, names, detail)
                self.lines.append(f"{_TYPES[element]} {self.name(result)} = {text};")

    def action(self, opcode: str, operands: tuple[Value, ...], names: list[str], detail: tuple[str, int]) -> str:
        if opcode == "store":
            return f"*(GLOBAL {operands[0].type.element} *){names[1]} = {names[0]}"
        if opcode == "atomic_add":
            element = "u64" if operands[1].type.element == I64 else operands[1].type.element
            return f"atomicAdd(({element} *){names[0]}, ({element}){names[1]})"
        if opcode == "share":
            return f"shared_{detail[0]}[{detail[1] * THREADS} + {names[0]}] = {names[1]}"
        return {"set": "{0} = {1}", "leave": "if ({0}) break", "barrier": "BARRIER"}[opcode].format(*names)

    def expression(
        self, opcode: str, element: str, operands: tuple[Value, ...], names: list[str], detail: object
    ) -> str:
        if opcode in ("buffer", "word"):
            return getattr(self.dialect, opcode).format(detail)  # type: ignore[no-any-return]
        if opcode in _UNSIGNED and element not in (F32, F64):
            unsigned = "u64" if element == I64 else "u32"
            return f"({unsigned}){names[0]} {_UNSIGNED[opcode]} ({unsigned}){names[1]}"
        if opcode in _SYMBOLS or opcode == "compare":
            return f"{names[0]} {_SYMBOLS.get(opcode) or _TESTS[str(detail)]} {names[1]}"
        if opcode == "shared":
            assert isinstance(detail, tuple)
            return f"shared_{detail[0]}[{detail[1] * THREADS} + {names[0]}]"
        source = operands[0].type.element if operands else ""
        forms = {
            "thread": "THREAD",
            "block": "BLOCK",
            "get": "{0}",
            "neg": "-{0}",
            "abs": "fabs({0})",
            "select": "{0} ? {1} : {2}",
            "convert": f"({element}){{0}}",
            "bitcast": f"{source}_as_{element}({{0}})",
            "offset": f"(GLOBAL char *)((GLOBAL {detail} *){{0}} + {{1}})",
            "load": f"*(GLOBAL {element} *){{0}}",
            "part": f"{{0}}.{'xyzw'[detail] if isinstance(detail, int) and opcode == 'part' else ''}",
            "exchange": f"__shfl_xor_sync(0xffffffffu, {{0}}, {detail})",
        }
        function = {"pack": f"make_{element}", "compare_and_swap": f"swap_{element}"}.get(opcode, opcode)
        return forms[opcode].format(*names) if opcode in forms else f"{function}({', '.join(names)})"


def render(program: Program | Routine, dialect: Dialect, buffers: int, words: int) -> str:
    """The source of the kernel `program.name`, which takes so many buffers and words."""
    k, renderer = ThreadKernel(dialect.warp), _Renderer(dialect)
    program.write(k)
    renderer.lines += [
        f"SHARED {'u8' if element == BOOL else element} shared_{element}[{count * THREADS}];"
        for element, count in k.shared.items()
    ]
    renderer.lines += [f"{slot.type.element} {renderer.name(slot)};" for slot in k.variables]
    renderer.block(k.body)
    parameters = "".join(dialect.parameter.format(number) for number in range(buffers))
    header = dialect.header.format(name=program.name, parameters=parameters, buffers=buffers, words=words)
    return "\n".join([dialect.prelude.replace("ROUNDED", _ROUNDED), header, "{", *renderer.lines, "}"])
