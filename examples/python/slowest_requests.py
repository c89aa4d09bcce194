"""Finds the slowest requests of a trace with DuckDB, and plots the latency of all of them.

Usage: slowest_requests.py TRACE PLOT.png
"""

import sys
from pathlib import Path

import ctfkit
import duckdb
from matplotlib.figure import Figure

path, plot = sys.argv[1], Path(sys.argv[2])
if plot.exists():
    sys.exit(f"{plot} exists, and won't be overwritten")

with ctfkit.open(path, events="shop:request_*") as trace:
    tables = trace.tables(columns=["timestamp", "id", "path"])
begins, ends = tables["shop:request_begin"], tables["shop:request_end"]

# DuckDB finds `begins` and `ends` by name. IDs are reused, so ASOF selects the latest begin event.
requests = duckdb.sql("""
    SELECT begins.timestamp, begins.id, path,
           (epoch_ns(ends.timestamp) - epoch_ns(begins.timestamp)) / 1e6 AS milliseconds
    FROM ends ASOF JOIN begins ON ends.id = begins.id AND ends.timestamp >= begins.timestamp
""")
requests.order("milliseconds DESC").limit(10).show()

columns = requests.fetchnumpy()
figure = Figure(figsize=(9, 4), layout="constrained")
axes = figure.subplots()
axes.plot(columns["timestamp"], columns["milliseconds"], ".", markersize=2)
axes.set(xlabel="Start (UTC)", ylabel="Latency (ms)", yscale="log")
figure.savefig(plot)
