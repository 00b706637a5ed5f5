"""Errors that a user's input can cause. Each message is one line that names the input and the cause."""


class InputError(ValueError):
    """A file or an argument cannot be used."""


class ImageError(InputError):
    """An image or a video cannot be read."""


class ModelError(InputError):
    """A model cannot be read."""
