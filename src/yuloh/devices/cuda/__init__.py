"""NVIDIA GPUs. Only `device` and the modules that it imports need one."""
