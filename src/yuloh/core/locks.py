"""Locks that a forked child can still take."""

from __future__ import annotations

import os
import threading


def fork_safe_lock() -> threading.RLock:
    """For the life of the process. A fork waits for it, so that the child inherits no half-done work."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
