"""The kernels, written in the loop IR. Each module pairs a generator with the function that launches it."""
