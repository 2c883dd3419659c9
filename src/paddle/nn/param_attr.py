"""How a layer should make and train one of its parameters."""

from __future__ import annotations

from typing import Any

from paddle.regularizer import WeightDecayRegularizer


class ParamAttr:
    """A parameter's name, initializer, share of the learning rate, regularizer, and if it trains and is clipped."""

    def __init__(
        self,
        name: str | None = None,
        initializer: Any = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
    ) -> None:
        if not isinstance(name, (str, type(None))) or not isinstance(learning_rate, (int, float)):
            raise TypeError(
                f"ParamAttr: name ({name!r}) must be a string, and learning_rate ({learning_rate!r}) a number"
            )
        if name == "":
            raise ValueError("ParamAttr: name must not be empty")
        if not all(part is None or callable(part) for part in (initializer, regularizer)):
            raise TypeError(f"ParamAttr: {initializer!r} and {regularizer!r} must be an initializer and a regularizer")
        self.name = name
        self.initializer = initializer
        self.learning_rate = learning_rate
        self.regularizer = regularizer
        self.trainable = trainable
        self.do_model_average = do_model_average
        self.need_clip = need_clip

    @staticmethod
    def _to_attr(arg: Any) -> Any:
        """A `ParamAttr` from any of its short forms, a list of them from a list, or False for no parameter."""
        if arg is None or arg is True:
            return ParamAttr()
        if arg is False or isinstance(arg, ParamAttr):
            return arg
        if isinstance(arg, (list, tuple)):
            return [ParamAttr._to_attr(item) for item in arg]
        if isinstance(arg, str):
            return ParamAttr(name=arg)
        if isinstance(arg, WeightDecayRegularizer):
            return ParamAttr(regularizer=arg)
        if callable(arg):
            return ParamAttr(initializer=arg)
        raise TypeError(f"{arg!r} is not a ParamAttr, a name, an initializer, a regularizer or a bool")


class WeightNormParamAttr(ParamAttr):
    """Makes a weight of a Program from a direction and a length, with one length for each position along `dim`."""

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Any = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip)
        self.dim = dim
