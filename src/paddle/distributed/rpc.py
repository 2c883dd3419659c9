"""RPC is out of scope: each function raises an error that says so."""

from paddle.distributed.out_of_scope import refusal

_NAMES = "get_all_worker_infos get_current_worker_info get_worker_info init_rpc rpc_async rpc_sync shutdown"
globals().update({name: refusal(f"rpc.{name}") for name in _NAMES.split()})
