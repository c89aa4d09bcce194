"""Writes a synthetic log for log_to_ctf: two CPUs for 3 seconds, across a tick counter wrap."""

import struct
import sys

# Thread, priority, name, and how many ticks it runs in each period of 10,000.
SCHEDULES = [
    [(1, 5, b"sensor", 1000), (2, 10, b"control", 4000), (0, 99, b"idle", 5000)],
    [(3, 20, b"ethernet", 2000), (0, 99, b"idle", 8000)],
]

switches = []
for cpu, schedule in enumerate(SCHEDULES):
    ticks = 2**32 - 1_000_000
    for thread, priority, name, duration in schedule * 300:
        switches.append((ticks, cpu, priority, thread, name))
        ticks += duration
for ticks, cpu, priority, thread, name in sorted(switches):
    sys.stdout.buffer.write(struct.pack("=IBBH8s", ticks % 2**32, cpu, priority, thread, name))
