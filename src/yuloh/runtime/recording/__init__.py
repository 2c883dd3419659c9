"""Eager ops that are recorded, and run as cached plans when a value is needed.

A recorded call returns at once, with storage that has no memory yet. Asking for that memory flushes the recording,
which then computes only the values that something still refers to.
"""
