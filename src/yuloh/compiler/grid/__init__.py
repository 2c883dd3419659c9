"""Graphs to kernels for a grid of threads, as CUDA and OpenCL run them."""
