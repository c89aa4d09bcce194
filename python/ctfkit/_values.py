"""Field values that have no built-in Python type."""

import functools


class Labelled(int):
    """The value of an enumeration or a bit map: an `int` with its labels or flags."""

    _labels: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that match the value, or the flags that are set, in metadata order."""
        return self._labels

    @property
    def label(self) -> str | None:
        """The labels joined by `|`, as in a table; None if there are none."""
        return "|".join(self._labels) if self._labels else None

    def __repr__(self) -> str:
        return f"<{self.label!r}: {self:d}>" if self._labels else str(self)

    def __str__(self) -> str:
        return int.__repr__(self)


@functools.lru_cache(maxsize=4096)
def make_labelled(value: int, *labels: str) -> Labelled:
    result = Labelled(value)
    result._labels = labels
    return result


def make_decimal(digits: str) -> object:
    """Returns the 128-bit float `digits` as a Decimal. These are rare, so the import is lazy."""
    from decimal import Decimal

    return Decimal(digits)
