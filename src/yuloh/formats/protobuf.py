"""The proto2 messages of `.pdmodel` programs, of tensor records and of a model's properties."""

from __future__ import annotations

from functools import cache
from typing import Any

from yuloh.core import dtypes

DTYPES = {
    0: dtypes.bool_,
    1: dtypes.int16,
    2: dtypes.int32,
    3: dtypes.int64,
    4: dtypes.float16,
    5: dtypes.float32,
    6: dtypes.float64,
    20: dtypes.uint8,
    21: dtypes.int8,
    22: dtypes.bfloat16,
    23: dtypes.complex64,
    24: dtypes.complex128,
    32: dtypes.float8_e4m3fn,
    33: dtypes.float8_e5m2,
}
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
DENSE_KIND, ARRAY_KIND = 7, 13  # of a variable: a tensor, or an array of them

# The field that holds an attribute's value, by the attribute's type.
ATTRIBUTE_FIELDS = (
    *("int32", "float", "string", "int32s", "floats", "strings", "bool", "bools", "block", "int64", "blocks"),
    *("int64s", "doubles", "var", "vars", "double", "scalar", "scalars"),
)

# Each field is number:name:type, and * marks a repeated one.
_MESSAGES = {
    "Program": "1:blocks:Block*",
    "Block": "1:index:int32 2:parent:int32 3:vars:Var* 4:ops:Op*",
    "Var": "1:name:string 2:type:VarType 3:persistable:bool 5:is_parameter:bool 6:stop_gradient:bool",
    "VarType": "1:kind:int32 3:tensor:Dense 4:array:Dense",
    "Dense": "1:desc:TensorDesc 2:lod_level:int32",
    "TensorDesc": "1:dtype:int32 2:dims:int64*",
    "Op": "1:inputs:Slot* 2:outputs:Slot* 3:type:string 4:attrs:Attr*",
    "Slot": "1:name:string 2:vars:string*",
    "Attr": "1:name:string 2:type:int32 3:int32:int32 4:float:float 5:string:string 6:int32s:int32* 7:floats:float* "
    "8:strings:string* 10:bool:bool 11:bools:bool* 12:block:int32 13:int64:int64 14:blocks:int32* 15:int64s:int64* "
    "16:doubles:double* 17:var:string 18:vars:string* 19:double:double 20:scalar:Scalar 21:scalars:Scalar*",
    "Scalar": "1:type:int32 2:bool:bool 3:int64:int64 4:double:double 5:complex:Complex",
    "Complex": "1:real:double 2:imaginary:double",
    "Properties": "1:entries:Property*",
    "Property": "1:name:string 2:type:int32 3:float:float 4:int:int64 5:str:string 7:floats:float* 8:ints:int64* "
    "9:strs:string*",
}


@cache
def _pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    kinds = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="yuloh.proto", package="yuloh", syntax="proto2")
    for message_name, fields in _MESSAGES.items():
        described = schema.message_type.add(name=message_name)
        for number, name, kind in (field.split(":") for field in fields.split()):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            field = described.field.add(name=name, number=int(number), label=label)
            if (kind := kind.rstrip("*")) in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".yuloh.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return pool


@cache
def message(name: str) -> Any:
    """The class of a message."""
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"yuloh.{name}"))


def write_properties(values: dict[str, Any]) -> bytes:
    """The `.meta` file of a model, from which Paddle's C++ runtime reads numbers, strings and lists of one of these."""
    codes = {"float": 1, "int": 2, "str": 3, "floats": 6, "ints": 7, "strs": 8}
    written = message("Properties")()
    for name, value in values.items():
        items, plural = (value, "s") if isinstance(value, (list, tuple)) else ([value], "")
        kinds = {type(x).__name__.replace("bool", "int") + plural for x in items}
        if len(kinds) != 1 or (kind := kinds.pop()) not in codes:
            raise ValueError(f"the property {name} must be a number, a string or a list of one of these, not {value!r}")
        written.entries.add(name=name, type=codes[kind], **{kind: value + 0 if isinstance(value, bool) else value})
    return written.SerializeToString()  # type: ignore[no-any-return]
