"""Compares the tables and events of each readable corpus case with its JSON Lines, and counts the
events of its time ranges.

Usage: corpus.py CORPUS
"""

import csv
import gc
import sys
import warnings
from pathlib import Path

import ctfkit
from agreement import check_trace

corpus = Path(sys.argv[1]).resolve()
warnings.simplefilter("ignore", ctfkit.TraceWarning)
# The comparison allocates millions of small containers, none of them in a reference cycle.
gc.disable()


def count_in_ranges(path):
    with ctfkit.open(path) as trace:
        ranges = trace.split(64 << 10)
    count = 0
    for begin, end in ranges:
        with ctfkit.open(path, begin=begin, end=end) as part:
            count += sum(map(len, part.batches(columns="timestamp")))
    return count


with open(corpus / "MANIFEST.tsv") as manifest:
    rows = csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
    cases = [row["case"] for row in rows if row["verdict"] in ("valid", "real")]
failure_count = event_count = 0
for case in cases:
    path = corpus / case / "trace"
    try:
        count = check_trace(path)
        assert count_in_ranges(path) == count, "its time ranges hold other events"
        event_count += count
    except Exception as error:
        print(f"{case}: {error!r}")
        failure_count += 1
print(f"{len(cases) - failure_count} passed, with {event_count:,} events; {failure_count} failed")
sys.exit(bool(failure_count) or not cases)
