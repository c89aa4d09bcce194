"""The HTML report: its data, and its behavior in headless Chromium."""

import json
import os
import select
import shutil
import subprocess
import tempfile
import unittest

from output_support import parse_report_data
from support import Process, TraceTestCase, encode_packets, run_program
from trace_builder import SPECIAL_CHARACTERS, TraceBuilder, build_kernel_trace, encode_lossy_stream

CHROMIUM = os.environ.get("CTFKIT_CHROMIUM") or shutil.which("chromium")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1280,1400"""


class Browser:
    """One tab, driven by the DevTools protocol over descriptors 3 and 4."""

    def __init__(self, profile):
        command = [CHROMIUM, *FLAGS.split(), f"--user-data-dir={profile}"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = Process(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            timeout=600,
        )
        self.received, self.events, self.request_count, self.session = b"", [], 0, {}
        target = self.call_method("Target.createTarget", url="about:blank")
        self.session = self.call_method("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call_method(f"{domain}.enable")

    def close(self):
        """Chromium quits when the pipe closes."""
        with self.process:
            self.process.communicate(timeout=60)

    def receive_message(self):
        while b"\0" not in self.received:
            assert select.select([self.process.stdout], [], [], 60)[0], (
                "Chromium sent no message for 60 s"
            )
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has quit"
            self.received += chunk
        message, self.received = self.received.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call_method(self, method, **parameters):
        self.request_count += 1
        request = {"id": self.request_count, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive_message()).get("id") != self.request_count:
            pass
        assert "result" in message, message
        return message["result"]

    def get_events(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open_url(self, url):
        self.events.clear()
        self.call_method("Page.navigate", url=url)
        while not self.get_events("Page.loadEventFired"):
            self.receive_message()

    def evaluate_script(self, expression):
        response = self.call_method(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in response, response
        return response["result"].get("value")

    def get_texts(self, selector):
        """Returns the text of each visible element that matches `selector`."""
        return self.evaluate_script(
            f"[...document.querySelectorAll({selector!r})]"
            ".filter((item) => item.checkVisibility()).map((item) => item.textContent)"
        )

    def send_mouse_event(self, action, selector, x_fraction=0.5, **parameters):
        """`x_fraction` is the horizontal position, from 0 to 1, within the element."""
        box = self.evaluate_script(
            f"{{ const item = document.querySelector({selector!r});"
            "item.scrollIntoView({block: 'nearest'}); item.getBoundingClientRect().toJSON() }"
        )
        x, y = box["x"] + x_fraction * box["width"], box["y"] + box["height"] / 2
        self.call_method("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **parameters)

    def drag_mouse(self, selector, start, end):
        self.send_mouse_event("Pressed", selector, start, button="left", clickCount=1)
        self.send_mouse_event("Moved", selector, end, button="left")
        self.send_mouse_event("Released", selector, end, button="left", clickCount=1)

    def click_element(self, selector):
        self.drag_mouse(selector, 0.5, 0.5)

    def read_tooltip(self, selector, x_fraction):
        self.send_mouse_event("Moved", selector, x_fraction)
        return self.get_texts("#tooltip")[0]


class ReportData(TraceTestCase):
    def test_report_size_is_bounded_and_counts_are_exact(self):
        names = [f"class_{number}" for number in range(40)]
        builder = TraceBuilder(dict.fromkeys(names, "") | {"sched_switch": "next_comm$ next_tid"})
        for i in range(1, 100_001):
            builder.add_event(7919 * i, names[i * i % 40], cpu=i % 16)
            builder.add_event(7919 * i + 1, "sched_switch", f"thread {i}", i, cpu=i % 16)
        html = run_program(builder.write_trace(self), "-o", "html").stdout
        self.assertLess(len(html), 1_000_000)
        data = parse_report_data(html)
        for row in [data, *data["streams"], *data["classes"]]:
            self.assertEqual(sum(row["cells"][1::2]), row["events"])
        self.assertEqual(data["events"], 200_000)
        busy = [sum(cpu["cells"][2::4]) for cpu in data["cpus"]]
        self.assertEqual(busy, [7919 * (100_000 - (cpu or 16)) for cpu in range(16)])

    def test_computes_cpu_busy_time_across_two_streams(self):
        builders = [TraceBuilder({"sched_switch": "next_tid"}) for _ in range(2)]
        for i in range(100_001):
            builders[i % 2].add_event(10 * i, "sched_switch", 1 - i % 2)
        builders[0].files["other"] = builders[1].files["cpu0"]
        trace = builders[0].write_trace(self)
        html = run_program(trace, "-o", "html", "--jobs", 1).stdout
        self.assertEqual([cpu["busy"] for cpu in parse_report_data(html)["cpus"]], [500_000])

    def test_report_is_independent_of_job_count(self):
        trace = self.write_trace(**{f"s{i}": encode_packets(3000, 1 + i, 3, i) for i in range(3)})
        reports = {run_program(trace, "-o", "html", "--jobs", jobs).stdout for jobs in (1, 4)}
        self.assertEqual(len(reports), 1)
        classes = parse_report_data(reports.pop())["classes"]
        time_ranges = {item["name"]: (item["begin"], item["end"]) for item in classes}
        self.assertEqual(time_ranges["note"], (0, 71_996_000))

    def test_truncates_long_lists_and_names(self):
        names = [f"{number}{'x' * 1000}" for number in range(1100)]
        builder = TraceBuilder(dict.fromkeys(names, ""))
        for time, name in enumerate(names):
            builder.add_event(time, name)
        html = run_program(builder.write_trace(self), "-o", "html").stdout
        self.assertLess(len(html), 400_000)
        self.assertEqual(parse_report_data(html)["more_classes"], 100)


@unittest.skipUnless(CHROMIUM, "needs chromium")
class BrowserInteraction(TraceTestCase):
    @classmethod
    def setUpClass(cls):
        profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        cls.browser = Browser(cls.enterClassContext(profile))
        cls.addClassCleanup(cls.browser.close)

    def open_report(self, *arguments, status=0):
        self.report_path = self.directory / "page.html"
        result = run_program(*arguments, "-o", "html", "-w", self.report_path)
        self.assertEqual(result.returncode, status, result.stderr)
        self.browser.open_url(self.report_path.as_uri())
        return self.browser

    def tearDown(self):
        self.assertEqual(self.browser.get_events("Runtime.exceptionThrown"), [])
        requests = self.browser.get_events("Network.requestWillBeSent")
        self.assertEqual(
            [request["request"]["url"] for request in requests], [self.report_path.as_uri()]
        )

    def test_sorts_and_filters_class_table(self):
        browser = self.open_report(build_kernel_trace().write_trace(self))
        names = ["sched_switch", "sched_process_exit", "syscall_entry_read", "syscall_exit_read"]
        self.assertEqual(browser.get_texts("#classes td:first-child"), names)
        self.assertEqual(browser.get_texts("#classes td:nth-child(2)"), ["4", "2", "1", "1"])
        browser.click_element("#classes th:first-child")
        self.assertEqual(browser.get_texts("#classes td:first-child"), sorted(names))
        browser.click_element("#classes th:first-child")
        self.assertEqual(browser.get_texts("#classes td:first-child"), sorted(names, reverse=True))
        browser.click_element("#filter")
        browser.call_method("Input.insertText", text="entry")
        self.assertEqual(browser.get_texts("#classes td:first-child"), ["syscall_entry_read"])

    def test_zooms_pans_and_resets_time_range(self):
        trace = self.write_trace(stream=encode_packets(125))
        browser = self.open_report(trace)

        def read_selection_stats():
            arguments = (
                browser.get_texts("#range")[0].split() if browser.get_texts("#range") else []
            )
            return json.loads(run_program("stats", "--json", trace, *arguments).stdout)

        screenshot_script = "document.querySelector('.tall canvas').toDataURL()"
        initial_image = browser.evaluate_script(screenshot_script)
        browser.drag_mouse(".tall canvas", 0.2, 0.6)
        self.assertAlmostEqual(read_selection_stats()["events"], 400, delta=2)
        self.assertAlmostEqual(read_selection_stats()["begin"], 201_000, delta=2000)
        self.assertNotEqual(browser.evaluate_script(screenshot_script), initial_image)
        browser.click_element("#zoom-in")
        browser.click_element("#later")
        self.assertAlmostEqual(read_selection_stats()["events"], 200, delta=2)
        self.assertAlmostEqual(read_selection_stats()["begin"], 351_000, delta=2000)
        browser.click_element("#reset")
        self.assertEqual(read_selection_stats()["events"], 1000)
        self.assertEqual(browser.evaluate_script(screenshot_script), initial_image)

    def test_cpu_tracks_show_running_thread(self):
        browser = self.open_report(build_kernel_trace().write_trace(self))
        self.assertEqual(
            browser.get_texts("#cpu-rows .label"), ["CPU 0 · 20.0% busy", "CPU 1 · 50.0% busy"]
        )
        self.assertIn("nginx (70) for 2.000 µs", browser.read_tooltip("#cpu-rows canvas", 0.1))
        self.assertIn("Idle", browser.read_tooltip("#cpu-rows canvas", 0.5))
        self.assertIn("redis (80)", browser.read_tooltip("#cpu-rows .row + .row canvas", 0.8))
        self.assertIn("1 event in", browser.read_tooltip("#class-rows canvas", 0.5))
        browser.click_element("#cpu-rows summary")
        self.assertEqual(browser.get_texts("#cpu-rows .label"), [])

    def test_expands_stream_rows_on_click(self):
        browser = self.open_report(
            self.write_trace(**{f"s{i}": encode_packets(1, stream=i) for i in range(20)})
        )
        self.assertEqual(len(browser.get_texts("#stream-rows .label")), 12)
        browser.click_element("#stream-rows .more")
        self.assertEqual(len(browser.get_texts("#stream-rows .label")), 20)

    def test_counts_marks_and_lists_losses(self):
        browser = self.open_report(self.write_trace(stream=encode_lossy_stream()), status=3)
        self.assertEqual(browser.get_texts("#figures .damage"), ["256in 1 place"])
        self.assertIn("7 events discarded", browser.read_tooltip(".losses canvas", 0.22))
        self.assertIn("1 packet lost", browser.read_tooltip(".losses canvas", 0.42))
        self.assertIn("256 bytes skipped", browser.read_tooltip(".losses canvas", 31.1 / 47))
        self.assertEqual(len(browser.get_texts("#losses tbody tr")), 3)

    def test_escapes_special_characters(self):
        builder = TraceBuilder(
            {SPECIAL_CHARACTERS: "", "sched_switch": "next_comm$ next_tid"},
            hostname=SPECIAL_CHARACTERS,
        )
        builder.add_event(0, "sched_switch", b"<b>\xff<!--<script>", 1)
        builder.add_event(1000, SPECIAL_CHARACTERS)
        builder.files["<img src=y>"] = builder.files.pop("cpu0")
        browser = self.open_report(builder.write_trace(self, "<i>"))
        escaped = SPECIAL_CHARACTERS.replace("\x1b", r"\u001b").replace("\u202e", r"\u202e")
        self.assertIn(escaped, browser.get_texts("#classes td"))
        self.assertIn(escaped, browser.get_texts("#traces td"))
        self.assertIn("<img src=y>", browser.get_texts("#streams td"))
        self.assertIn("<b>\ufffd<!--<script>", browser.read_tooltip("#cpu-rows canvas", 0.5))
        self.assertEqual(
            browser.evaluate_script("document.querySelectorAll('img, b, i').length"), 0
        )
        self.assertTrue(browser.evaluate_script("document.title").endswith("<i>"))

    def test_renders_empty_selection(self):
        browser = self.open_report(self.write_trace(stream=encode_packets(1)), "-b", "5")
        self.assertEqual(browser.get_texts("#figures dd")[0], "0of 0 classes")
        self.assertEqual(browser.get_texts("h2"), ["Streams", "Clocks and environment"])
