"""Validation and encoding of the arguments for the extension."""

import os
from collections.abc import Callable, Iterable

PathName = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths = PathName | Iterable[PathName]
Names = str | Iterable[str] | None
Progress = Callable[[int, int], object]


def make_absolute_paths(paths: Paths) -> tuple[bytes, ...]:
    """Returns `paths` encoded and absolute. Raises ValueError if there is none, or one is empty.

    Files are opened lazily, when the working directory may have changed.
    """
    path_list = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    encoded = [os.fsencode(path) for path in path_list]
    if not encoded or not all(encoded):
        raise ValueError("no path was given")
    return tuple(
        path if os.path.isabs(path) else os.path.join(os.getcwdb(), path) for path in encoded
    )


def encode_names(names: Names) -> tuple[bytes, ...] | None:
    if names is None:
        return None
    return tuple(map(os.fsencode, [names] if isinstance(names, str) else names))


def encode_nonempty_names(names: Names, description: str) -> tuple[bytes, ...] | None:
    """Like `encode_names`, but raises ValueError, naming `description`, if `names` is empty."""
    result = encode_names(names)
    if result == ():
        raise ValueError(f"the list of {description} is empty; None keeps them all")
    return result


def require_at_least(minimum: int, number: int, description: str) -> int:
    if number < minimum:
        raise ValueError(f"{description} must be at least {minimum}, not {number}")
    return number
