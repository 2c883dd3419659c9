"""The records of a checkpoint's index."""

from yuloh.formats.shard_index import LocalTensorIndex, LocalTensorMetadata, Metadata

__all__ = ["LocalTensorIndex", "LocalTensorMetadata", "Metadata"]
