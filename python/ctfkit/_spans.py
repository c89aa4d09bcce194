"""Validation and encoding of the arguments of `Trace.spans` and `Trace.thread_states`."""

import os

from ctfkit._arguments import Names, Paths, encode_nonempty_names, make_absolute_paths

PairRule = tuple[str, str] | tuple[str, str, str]
MatchRule = tuple[str, str, str] | tuple[str, str, str, str]

# In the order of ctk_span_kind.
SPAN_KINDS = ("syscall", "irq", "softirq", "wakeup", "block", "function", "callback", "user")


def make_kind_mask(kinds: Names) -> int:
    mask = 0
    for kind in map(os.fsdecode, encode_nonempty_names(kinds, "kinds") or ()):
        if kind not in SPAN_KINDS:
            raise ValueError(f"a kind must be one of {SPAN_KINDS}, not {kind!r}")
        mask |= 1 << SPAN_KINDS.index(kind)
    return mask


def encode_profile_paths(profiles: Paths | None) -> tuple[bytes, ...] | None:
    return make_absolute_paths(profiles) if profiles else None


def normalize_pair_rule(rule: PairRule) -> tuple[str, str, str | None]:
    if isinstance(rule, str) or len(rule) not in (2, 3) or not all(rule):
        raise ValueError(f"each item of pairs must be (begin, end[, field]), not {rule!r}")
    return rule[0], rule[1], rule[2] if len(rule) == 3 else None


def normalize_match_rule(rule: MatchRule) -> tuple[str, str, str, str | None]:
    if isinstance(rule, str) or len(rule) not in (3, 4) or not all(rule):
        raise ValueError(
            f"each item of matches must be (begin, end, field[, end_field]), not {rule!r}"
        )
    return rule[0], rule[1], rule[2], rule[3] if len(rule) == 4 else None
