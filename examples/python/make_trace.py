"""Writes a trace of a simulated web shop, for slowest_requests.py.

Usage: make_trace.py DIRECTORY
"""

import random
import sys
import time

import ctfkit

MEDIAN_LATENCY_MS = {"/": 2, "/cart": 5, "/checkout": 20}
SCHEMA: dict[str, dict[str, type]] = {
    "shop:request_begin": {"id": int, "path": str},
    "shop:request_end": {"id": int},
}

rng = random.Random(1)
now = time.time_ns()
with ctfkit.Writer(sys.argv[1], SCHEMA) as writer:
    for request_id in range(20_000):
        path = rng.choice(list(MEDIAN_LATENCY_MS))
        writer.write("shop:request_begin", now, {"id": request_id, "path": path})
        now += round(MEDIAN_LATENCY_MS[path] * 1e6 * rng.lognormvariate(0, 0.5))
        writer.write("shop:request_end", now, {"id": request_id})
        now += round(rng.expovariate(1e-6))
