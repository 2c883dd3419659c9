"""What packages that add ops by name import."""

from paddle.base.data_feeder import check_dtype, check_type, check_variable_and_dtype, convert_dtype
from paddle.base.framework import convert_np_dtype_to_dtype_, in_dygraph_mode
from paddle.base.layer_helper import LayerHelper
from paddle.pir.value import Variable

__all__ = [
    "LayerHelper",
    "Variable",
    "check_dtype",
    "check_type",
    "check_variable_and_dtype",
    "convert_dtype",
    "convert_np_dtype_to_dtype_",
    "in_dygraph_mode",
]
