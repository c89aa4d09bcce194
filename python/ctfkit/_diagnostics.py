"""Exceptions, warnings and non-fatal diagnostics."""

from __future__ import annotations

import sys
import warnings
from collections import Counter
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

if TYPE_CHECKING:
    from ctfkit._native import RawDiagnostic

NoticeKind = Literal["damage", "discarded_events", "lost_packets", "warning"]
OnDamage = Literal["warn", "raise", "ignore"]
KINDS: tuple[NoticeKind, ...] = get_args(NoticeKind)
MAX_WARNINGS_PER_CATEGORY = 10


class Error(Exception):
    """The input is not a readable trace: its metadata, clocks or key are invalid or missing."""


class DamageError(Error):
    """Corrupt data was found, with `on_damage="raise"`."""


class TraceWarning(UserWarning):
    """The result may be unexpected: for example, timestamps decrease."""


class DamageWarning(TraceWarning):
    """Corrupt data was skipped."""


class LossWarning(TraceWarning):
    """The tracer discarded events or packets."""


class Notice(NamedTuple):
    """A non-fatal diagnostic: corruption, a loss or a warning. An unknown attribute is None."""

    kind: NoticeKind
    path: str
    offset: int | None
    """The byte offset in the file."""
    message: str
    amount: int | None
    """Bytes skipped, events discarded or packets lost."""
    begin: int | None
    """With `end`, the time range of a loss, in nanoseconds."""
    end: int | None

    def __str__(self) -> str:
        # A file name is untrusted, and can contain terminal control sequences.
        path = self.path if self.path.isprintable() else repr(self.path)
        position = "" if self.offset is None else f": byte {self.offset}"
        return f"{path}{position}: {self.message}"


def emit_warning(message: str, category: type[Warning]) -> None:
    """Emits a warning that is attributed to the first caller outside this package."""
    frame, stack_level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, stack_level = frame.f_back, stack_level + 1
    warnings.warn(message, category, stacklevel=stack_level)


class DiagnosticLog:
    """The deduplicated diagnostics of all passes over a trace.

    `is_complete` is set once a pass has reached the end.
    """

    def __init__(self, on_damage: OnDamage) -> None:
        if on_damage not in get_args(OnDamage):
            raise ValueError(f"on_damage is one of {get_args(OnDamage)}, not {on_damage!r}")
        self.is_complete = False
        self._on_damage = on_damage
        self._is_reported: dict[Notice, bool] = {}
        self._warning_counts: Counter[type[Warning]] = Counter()

    def get_by_kind(self, *kinds: NoticeKind) -> list[Notice]:
        return [notice for notice in list(self._is_reported) if notice.kind in kinds]

    def record(self, raw: list[RawDiagnostic]) -> list[Notice]:
        """Stores `raw` without emitting warnings, and returns it as notices."""
        notices = [
            Notice(KINDS[kind], path, offset, message, amount or None, begin, end)
            for kind, path, offset, message, amount, begin, end in raw
        ]
        for notice in notices:
            self._is_reported.setdefault(notice, False)
        return notices

    def report(self, raw: list[RawDiagnostic]) -> None:
        """Stores `raw` and warns of each new entry. Raises DamageError, per `on_damage`."""
        for notice in self.record(raw):
            if notice.kind == "damage" and self._on_damage == "raise":
                raise DamageError(str(notice))
            if not self._is_reported[notice]:
                self._warn(notice)
                self._is_reported[notice] = True

    def _warn(self, notice: Notice) -> None:
        if notice.kind == "damage" and self._on_damage == "ignore":
            return
        category, attribute = {
            "damage": (DamageWarning, "damage"),
            "warning": (TraceWarning, "warnings"),
        }.get(notice.kind, (LossWarning, "losses"))
        count = self._warning_counts[category] + 1
        if count <= MAX_WARNINGS_PER_CATEGORY:
            suffix = (
                f"; any more are only in Trace.{attribute}"
                if count == MAX_WARNINGS_PER_CATEGORY
                else ""
            )
            emit_warning(f"{notice}{suffix}", category)
        self._warning_counts[category] = count
