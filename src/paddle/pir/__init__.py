"""Programs as users inspect them."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.pir.core": "Program",
        "paddle.pir.operation": "Block OpOperand Operation",
        "paddle.pir.value": "Value",
    },
)
