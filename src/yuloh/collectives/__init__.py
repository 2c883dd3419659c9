"""Jobs of several processes, over MPI and NCCL.

Only `mpi.py` imports mpi4py, and only a job of several ranks imports that.
"""
