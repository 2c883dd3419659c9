"""Another name for `flex_checkpoint.dcp.load_state_dict`."""

from paddle.distributed.flex_checkpoint.dcp.load_state_dict import (
    _load_state_dict,
    get_rank_to_read_files,
    load_state_dict,
)

__all__ = ["_load_state_dict", "get_rank_to_read_files", "load_state_dict"]
