"""Computing activations again in place of keeping them."""

from paddle.distributed.fleet.recompute.recompute import recompute, recompute_hybrid, recompute_sequential

__all__ = ["recompute", "recompute_hybrid", "recompute_sequential"]
