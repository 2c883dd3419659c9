"""RPC is out of scope: each function raises an error that says so."""

from paddle.distributed.out_of_scope import __getattr__ as __getattr__
