"""Errors for which Paddle raises one class in one mode or op, and another elsewhere."""


class ArgumentError(ValueError, AssertionError, RuntimeError):
    """A bad argument that Paddle reports from C++ in eager mode, and with `assert` or from Python in static mode."""


class DTypeError(TypeError, ValueError, AssertionError):
    """An operand whose data type the op does not take."""


class OutOfRangeError(IndexError, ValueError, AssertionError, RuntimeError):
    """An index or axis past the end."""


class BackwardError(RuntimeError, SystemError):
    """A backward pass whose saved tensors are gone or were overwritten."""


class NoBackwardError(NotImplementedError, OSError):
    """A backward pass through a `PyLayer` that defines none."""


class UnknownValueError(TypeError, NotImplementedError):
    """Python asked for a number that a graph will only know when it runs."""


class NoDeviceError(ValueError, RuntimeError):
    """A place whose device is not there."""


class NotTensorError(DTypeError, AttributeError):
    """An argument that is no tensor, which Paddle sometimes only notices when it asks for an attribute."""
