"""Data types, sizes, storage, `Tensor`, dispatch and the tape."""
