"""Another name for `flex_checkpoint.dcp.metadata`."""

from paddle.distributed.flex_checkpoint.dcp.metadata import LocalTensorIndex, LocalTensorMetadata, Metadata

__all__ = ["LocalTensorIndex", "LocalTensorMetadata", "Metadata"]
