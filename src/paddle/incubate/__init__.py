"""Paddle's experimental namespaces."""

from paddle._lazy import lazy_attributes

_HOMES = {
    "paddle.geometric": "segment_max segment_mean segment_min segment_sum",
    "paddle.incubate.jit": "inference",
    "paddle.incubate.operators": """
        graph_khop_sampler graph_reindex graph_sample_neighbors graph_send_recv identity_loss softmax_mask_fuse
        softmax_mask_fuse_upper_triangle
    """,
    "paddle.incubate.optimizer": "LookAhead ModelAverage",
}
__getattr__ = lazy_attributes(__name__, _HOMES)
__all__ = " ".join(_HOMES.values()).split()
