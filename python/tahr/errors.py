"""What tahr raises."""


class Error(Exception):
    """The base of tahr's own errors."""


class InputError(Error, ValueError):
    """A mistake in a call or in its data, which the caller can mend."""


class OutOfRangeError(InputError, IndexError):
    """An index that doesn't fit its tensor."""


class NoValueError(InputError, TypeError):
    """Python needed the value of a tensor that stands for every batch."""


class FileError(InputError, OSError):
    """A file that can't be read or written as asked."""


class DeviceError(InputError, RuntimeError):
    """A device that is missing, busy or too small for the job."""
