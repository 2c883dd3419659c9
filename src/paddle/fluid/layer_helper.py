"""`paddle.base.layer_helper`, under its older name."""

from paddle.base.layer_helper import LayerHelper

__all__ = ["LayerHelper"]
