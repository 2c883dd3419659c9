"""The engine behind `import paddle`. Only `__version__` and the module `yuloh.plugin` are public."""

from yuloh import _clash
from yuloh.collectives import job as _job

__version__ = "0.2.0"
__all__ = ["__version__"]

if not _clash.is_command():
    _clash.refuse_clash()
_job.export()  # before anything counts the threads that it may use
