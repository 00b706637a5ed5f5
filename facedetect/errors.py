"""Errors that a user's input can cause. Each message is one line that names the input and the cause."""


class InputError(ValueError):
    """A file or an argument cannot be used."""


class ImageError(InputError):
    """An image or a video cannot be read."""


class ModelError(InputError):
    """A model cannot be read."""


def describe(error: BaseException) -> str:
    """The message of an error that a user can act on, without the error number that OSError puts first."""
    if isinstance(error, OSError) and error.strerror:
        name = error.filename2 or error.filename
        return f"{name}: {error.strerror}" if name else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)
