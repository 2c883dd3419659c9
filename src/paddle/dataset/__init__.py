"""Public datasets as readers, for `paddle.batch`. Their files are kept under `common.DATA_HOME`."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__)
