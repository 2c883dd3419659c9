"""Turns a graph of fixed sizes into a schedule of generated kernels."""
