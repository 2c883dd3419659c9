"""Another name for `flex_checkpoint.dcp.utils`."""

from paddle.distributed.flex_checkpoint.dcp.utils import flatten_state_dict

__all__ = ["flatten_state_dict"]
