"""Linear maps, embeddings, dropout, distances and reshaping."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases
from paddle.base.framework import EagerParamBase
from paddle.framework import get_default_dtype
from paddle.nn import functional as F
from paddle.nn.layer.functional_layer import FunctionalLayer
from paddle.nn.layer.layers import Layer
from paddle.tensor import manipulation
from yuloh.core import mutation
from yuloh.core.errors import ArgumentError
from yuloh.core.spec import Spec
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops.creation import filled


def _named(text: str, name: str | None) -> str:
    return f"{text}, name={name}" if name else text


class Identity(Layer):
    """Returns its input, whatever it was built with."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Layer):
    """`x @ weight + bias`, with `weight` [in_features, out_features].

    >>> paddle.nn.Linear(2, 3)
    Linear(in_features=2, out_features=3, dtype=float32)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        inputs, outputs = self.weight.dims
        return _named(f"in_features={inputs}, out_features={outputs}, dtype={self._dtype}", self.name)


class Bilinear(Layer):
    """`functional.bilinear` with its own weight and bias."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._name = name
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        outputs, left, right = self.weight.dims
        return _named(
            f"in1_features={left}, in2_features={right}, out_features={outputs}, dtype={self._dtype}", self._name
        )


class Embedding(Layer):
    """`functional.embedding` with its own table, in which the row `padding_idx` starts as zeros."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        if num_embeddings <= 0 or embedding_dim <= 0:
            raise ValueError(f"Embedding: the sizes {num_embeddings} and {embedding_dim} must be positive")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"Embedding: padding_idx ({padding_idx}) must be in [{-num_embeddings}, {num_embeddings})")
        self._num_embeddings, self._embedding_dim, self._padding_idx = num_embeddings, embedding_dim, padding_idx
        self._max_norm, self._norm_type, self._scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        self._sparse, self._weight_attr, self._name = sparse, weight_attr, name
        if _weight is None:
            self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr, dtype, device=device)
            if padding_idx is not None and STATE.recorder is None:
                mutation.store(self.weight.detach()[padding_idx], filled(Spec((embedding_dim,), self.weight.dtype), 0))
        elif _weight.dims != (num_embeddings, embedding_dim):
            raise ArgumentError(f"Embedding: _weight {list(_weight.dims)} must be {[num_embeddings, embedding_dim]}")
        else:
            self.weight = EagerParamBase.from_tensor(_weight)
        if _freeze:
            self.weight.stop_gradient = True

    @property
    def padding_idx(self) -> int | None:
        return self._padding_idx

    @aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.embedding(
            x, self.weight, self._padding_idx, self._max_norm, self._norm_type, self._sparse, self._scale_grad_by_freq
        )

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        sizes = f"{self._num_embeddings}, {self._embedding_dim}{padding}"
        return _named(f"{sizes}, sparse={self._sparse}, scale_grad_by_freq={self._scale_grad_by_freq}", self._name)


class Flatten(FunctionalLayer, function=manipulation.flatten):
    """Merges the axes from `start_axis` to `stop_axis`."""

    @aliases(start_dim="start_axis", end_dim="stop_axis")
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__(start_axis=start_axis, stop_axis=stop_axis)


class Unflatten(FunctionalLayer, function=manipulation.unflatten):
    """Splits `axis` into `shape`."""

    def __init__(self, axis: int, shape: Any, name: str | None = None) -> None:
        super().__init__(name, axis=axis, shape=shape)


class Dropout(FunctionalLayer, function=F.dropout, modal=True):
    """`functional.dropout` as a layer."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Any = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__(name, p=p, inplace=inplace, axis=axis, mode=mode)


class Dropout2D(FunctionalLayer, function=F.dropout2d, modal=True):
    """`functional.dropout2d` as a layer."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(name, p=p, data_format=data_format)


class Dropout3D(FunctionalLayer, function=F.dropout3d, modal=True):
    """`functional.dropout3d` as a layer."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(name, p=p, data_format=data_format)


class AlphaDropout(FunctionalLayer, function=F.alpha_dropout, modal=True):
    """`functional.alpha_dropout` as a layer."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(name, p=p)


class FeatureAlphaDropout(FunctionalLayer, function=F.feature_alpha_dropout, modal=True):
    """`functional.feature_alpha_dropout` as a layer."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(name, p=p)


class CosineSimilarity(FunctionalLayer, function=F.cosine_similarity, prefix="_"):
    """`functional.cosine_similarity` as a layer."""

    @aliases(dim="axis")
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__(axis=axis, eps=eps)


class PairwiseDistance(FunctionalLayer, function=F.pairwise_distance):
    """`functional.pairwise_distance` as a layer."""

    @aliases(eps="epsilon")
    def __init__(self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None) -> None:
        super().__init__(name, p=p, epsilon=epsilon, keepdim=keepdim)
