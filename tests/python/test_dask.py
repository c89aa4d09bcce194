"""Partitioned reading, on a cluster of two worker processes on loopback."""

import os
import random
import re
import tempfile
import unittest
import warnings
from pathlib import Path

import ctfkit
import dask
import distributed
import pandas
from ctfkit.dask import read_ctf
from random_timeline import generate_trace

EVENT_COUNT = 60_000
SCHEMA = {"tick": {"n": "u32", "text": str, "items": ["u8"]}, "other": {"n": "u32"}}


def get_bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


class Cluster(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.path = directory / "trace"
        # Each timestamp covers more than a packet, so every partition boundary has equal timestamps.
        with ctfkit.Writer(cls.path, SCHEMA, packet_size=4096) as writer:
            for n in range(EVENT_COUNT):
                fields = {"n": n, "text": f"{n:60}", "items": [1] * (n % 3)}
                writer.write("tick", 1000 + n // 250, fields, stream=f"cpu{n % 3}")
                writer.write("other", 1000 + n // 250, {"n": n}, stream=f"cpu{n % 2}")
        cls.expected_frame = ctfkit.open(cls.path).table("tick").to_pandas()
        cls.enterClassContext(dask.config.set({"temporary-directory": str(directory)}))
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # Even without a dashboard the scheduler serves HTTP, by default on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
        cls.client = cls.enterClassContext(distributed.Client(cls.enterClassContext(cluster)))

    def read_frame(self, **options):
        return read_ctf(self.path, event="tick", partition_size="500 kB", **options)

    def test_cluster_result_equals_single_process_result(self):
        frame = self.read_frame()
        self.assertGreater(frame.npartitions, 8)
        pandas.testing.assert_frame_equal(
            frame.compute().reset_index(drop=True), self.expected_frame
        )
        self.assertEqual(list(frame.dtypes), list(self.expected_frame.dtypes))

    def test_both_workers_read_partitions(self):
        processes = self.read_frame().map_partitions(lambda part: os.getpid()).compute()
        self.assertEqual(len(set(processes) - {os.getpid()}), 2)

    def test_equal_timestamps_at_boundary_share_partition(self):
        parts = dask.compute(*self.read_frame()["timestamp"].to_delayed())
        for before, after in zip(parts, parts[1:], strict=False):
            self.assertEqual(after.iloc[0].value - before.iloc[-1].value, 1)
            self.assertEqual((before == before.iloc[-1]).sum(), 250)
            self.assertEqual((after == after.iloc[0]).sum(), 250)

    def test_applies_selection_and_projection(self):
        frame = self.read_frame(begin=1004, end=1199, where="n >= 1100", columns=["n", "text"])
        self.assertEqual(list(frame.columns), ["n", "text"])
        self.assertEqual(len(frame), 48_900)
        self.assertEqual(frame["n"].sum().compute(), sum(range(1100, 50_000)))

    def test_partition_reads_only_nearby_packets(self):
        frame = self.read_frame()
        frame.partitions[0].compute(scheduler="synchronous")
        before = get_bytes_read()
        self.assertGreater(len(frame.partitions[5].compute(scheduler="synchronous")), 0)
        size = sum(file.stat().st_size for file in self.path.iterdir())
        self.assertLess(get_bytes_read() - before, size / 3)

    def test_partitions_contain_each_event_once(self):
        rng = random.Random(5)
        part_counts = []
        for _ in range(20):
            metadata, streams = generate_trace(rng)
            path = Path(self.enterContext(tempfile.TemporaryDirectory()))
            (path / "metadata").write_text(metadata)
            for index, stream in enumerate(streams):
                (path / f"s{index}").write_bytes(stream.data)
            size = sum(len(stream.data) for stream in streams)
            with warnings.catch_warnings(action="ignore", category=ctfkit.TraceWarning):
                frame = read_ctf(path, event="tick", partition_size=size // 7)
                numbers = sorted(frame.compute(scheduler="synchronous")["n"])
            self.assertEqual(numbers, sorted(e.number for stream in streams for e in stream.events))
            part_counts.append(frame.npartitions)
        self.assertGreater(max(part_counts), 4)

    def test_unknown_event_name_fails_before_any_task(self):
        self.assertRaisesRegex(ValueError, "did you mean `tick`", read_ctf, self.path, "tic")
