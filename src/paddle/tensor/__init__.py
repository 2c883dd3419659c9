"""The functions on tensors. Each is also a name of `paddle`, and most are methods of `Tensor`."""

from paddle._lazy import lazy_attributes, make_callable, public_functions
from paddle.tensor import methods
from paddle.tensor.attribute import *
from paddle.tensor.creation import *
from paddle.tensor.einsum import *
from paddle.tensor.indexed import *
from paddle.tensor.joining import *
from paddle.tensor.linalg import *
from paddle.tensor.logic import *
from paddle.tensor.manipulation import *
from paddle.tensor.math import *
from paddle.tensor.norms import *
from paddle.tensor.ops import *
from paddle.tensor.products import *
from paddle.tensor.random import *
from paddle.tensor.reduction import *
from paddle.tensor.search import *
from paddle.tensor.stat import *
from paddle.tensor.to_string import *

# The functions whose first argument is no tensor.
_NOT_METHODS = """
    BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor IntTensor LongTensor
    ShortTensor MmapStorage arange as_tensor asarray assign binomial cartesian_prod cat column_stack complex concatenate
    dstack einsum empty eye fill_constant from_numpy full gaussian hstack linspace log_normal logspace meshgrid normal
    ones rand randint randn randperm range row_stack set_printoptions standard_normal to_tensor tril_indices
    triu_indices uniform vstack zeros
""".split()

__all__ = public_functions(__name__)
__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.nn.parameters": "create_parameter",
        "paddle.static.arrays": "array_length array_read array_write create_array tensor_array_to_tensor",
    },
)

methods.attach({name: globals()[name] for name in __all__ if name not in _NOT_METHODS})
make_callable(__name__, globals()["as_tensor"])
