"""Simulates a multi-CPU scheduler. Encodes its events as an LTTng kernel trace, and records the true
thread states and spans, against which the analyses are tested."""

import itertools
import random
import struct
from dataclasses import dataclass, field

from support import TYPES
from trace_builder import EPOCH, TraceBuilder

CPU_COUNT = 3
FIRST_TID = 100
MAX_THREAD_COUNT = 8
SYSCALLS = ("read", "write", "futex")
IRQ_NAMES = {11: "eth0", 14: "ahci"}
SOFTIRQ_NAMES = {1: "TIMER", 3: "NET_RX"}
# Values of `prev_state`.
PREEMPTED_STATES, BLOCKED_STATES, DEAD_STATES = (0, 256), (1, 2), (16, 32)
EVENT_FIELDS = {
    "sched_switch": "prev_comm$ prev_tid prev_state next_comm$ next_tid",
    "sched_waking": "comm$ tid",
    "sched_wakeup": "comm$ tid",
    "sched_wakeup_new": "comm$ tid",
    "sched_process_fork": "child_comm$ child_tid child_pid",
    "sched_process_exit": "tid",
    "irq_handler_entry": "irq name$",
    "irq_handler_exit": "irq",
    "irq_softirq_entry": "vec",
    "irq_softirq_exit": "vec",
    **{f"syscall_entry_{name}": "fd" for name in (*SYSCALLS, "exit")},
    **{f"syscall_exit_{name}": "ret" for name in (*SYSCALLS, "exit")},
}
EVENT_IDS = {name: index for index, name in enumerate(EVENT_FIELDS)}
PACKET_PREFIX = struct.Struct("<I8Q")
METADATA = (
    TYPES
    + f"""
trace {{ major = 1; minor = 8; byte_order = le;
    packet.header := struct {{ uint32_t magic; uint64_t stream_instance_id; }}; }};
env {{ hostname = "alpha"; domain = "kernel"; tracer_name = "lttng-modules"; }};
clock {{ name = c; absolute = true; offset_s = {EPOCH // 10**9}; }};
typealias integer {{ size = 64; map = clock.c.value; }} := time_t;
stream {{
    packet.context := struct {{
        time_t timestamp_begin; time_t timestamp_end; uint64_t content_size; uint64_t packet_size;
        uint64_t packet_seq_num; uint64_t events_discarded; uint64_t cpu_id; }};
    event.header := struct {{ uint16_t id; time_t timestamp; }}; }};
"""
    + "".join(
        f'event {{ id = {EVENT_IDS[name]}; name = "{name}";'
        f" fields := {TraceBuilder.format_structure(fields)}; }};\n"
        for name, fields in EVENT_FIELDS.items()
    )
)


@dataclass
class Event:
    time: int
    name: str
    values: tuple
    cpu: int
    segment: int

    def encode(self):
        return struct.pack("<HQ", EVENT_IDS[self.name], self.time) + b"".join(
            value.encode() + b"\0" if isinstance(value, str) else struct.pack("<Q", value)
            for value in self.values
        )


@dataclass
class Span:
    kind: str
    name: str
    tid: int
    begin: Event
    duration: int | None = None  # None if the span never ends
    child_duration: int = 0


@dataclass
class Interval:
    state: str
    begin: int
    end: int
    cpu: int | None
    is_preempted: bool


@dataclass
class Thread:
    """Each CPU has an idle thread, with `tid` 0. Only its "running" intervals are meaningful."""

    name: str
    tid: int
    segment: int
    intervals: list[Interval] = field(default_factory=list)
    state: str | None = None
    syscall: Span | None = None
    wakeup: Span | None = None


class Simulator:
    """Runs `step_count` steps in each of `segment_count` boots. Event times are unique within a
    boot, and even. Thread names are unique, but tids are reused."""

    def __init__(self, seed, step_count=1500, segment_count=1):
        self.random = random.Random(seed)
        self.segment_count = segment_count
        self.events, self.spans, self.threads = [], [], []
        for self.segment in range(segment_count):
            self.simulate_boot(step_count)

    def simulate_boot(self, step_count):
        # Each boot starts at an earlier time than the previous one, and overlaps it.
        self.time = 100_000 * (self.segment_count - self.segment)
        self.live_threads = {}
        self.idle_threads = [Thread(f"swapper/{cpu}", 0, self.segment) for cpu in range(CPU_COUNT)]
        self.threads += self.idle_threads
        self.running_threads = list(self.idle_threads)
        self.interrupt_stacks = [[] for _ in range(CPU_COUNT)]
        for cpu in range(CPU_COUNT):
            self.switch_thread(cpu, 0, self.create_thread())
        for _ in range(step_count):
            self.simulate_step(self.random.randrange(CPU_COUNT))
        for thread in [*self.live_threads.values(), *self.idle_threads]:
            self.set_state(thread, None)

    def emit_event(self, cpu, name, *values):
        self.time += 2 * self.random.randint(1, self.random.choice((10, 1000, 20_000)))
        self.events.append(Event(self.time, name, values, cpu, self.segment))
        return self.events[-1]

    def begin_span(self, kind, name, thread, event):
        self.spans.append(Span(kind, name, thread.tid, event))
        return self.spans[-1]

    def end_span(self, span):
        span.duration = self.time - span.begin.time

    def set_state(self, thread, state, cpu=None, is_preempted=False):
        if thread.state:
            thread.intervals[-1].end = self.time
        thread.state = state
        if state:
            thread.intervals.append(Interval(state, self.time, self.time, cpu, is_preempted))

    def create_thread(self):
        tid = next(tid for tid in itertools.count(FIRST_TID) if tid not in self.live_threads)
        thread = self.live_threads[tid] = Thread(f"task{len(self.threads)}", tid, self.segment)
        self.threads.append(thread)
        return thread

    def choose_thread(self, state):
        threads = [thread for thread in self.live_threads.values() if thread.state == state]
        return self.random.choice(threads) if threads else None

    def switch_thread(self, cpu, previous_state, thread):
        previous, thread = self.running_threads[cpu], thread or self.idle_threads[cpu]
        if previous is thread:
            return
        values = previous.name, previous.tid, previous_state, thread.name, thread.tid
        self.emit_event(cpu, "sched_switch", *values)
        if not previous.tid or previous_state in DEAD_STATES:
            self.set_state(previous, None)
            self.live_threads.pop(previous.tid, None)
        elif previous_state in PREEMPTED_STATES:
            self.set_state(previous, "runnable", is_preempted=True)
        else:
            self.set_state(previous, "blocked")
        if thread.wakeup:
            self.end_span(thread.wakeup)
            thread.wakeup = None
        self.set_state(thread, "running", cpu)
        self.running_threads[cpu] = thread

    def wake_thread(self, cpu, thread, event_name="sched_waking"):
        event = self.emit_event(cpu, event_name, thread.name, thread.tid)
        self.set_state(thread, "runnable")
        thread.wakeup = self.begin_span("wakeup", thread.name, thread, event)
        if event_name == "sched_waking":
            target_cpu = self.random.randrange(CPU_COUNT)
            self.emit_event(target_cpu, "sched_wakeup", thread.name, thread.tid)

    def begin_interrupt(self, cpu, kind):
        number, name = self.random.choice(
            [*(IRQ_NAMES if kind == "irq" else SOFTIRQ_NAMES).items()]
        )
        if kind == "irq":
            event = self.emit_event(cpu, "irq_handler_entry", number, name)
        else:
            event = self.emit_event(cpu, "irq_softirq_entry", number)
        span = self.begin_span(kind, name, self.running_threads[cpu], event)
        self.interrupt_stacks[cpu].append(span)

    def end_interrupt(self, cpu):
        stack = self.interrupt_stacks[cpu]
        span = stack.pop()
        self.emit_event(cpu, span.begin.name.replace("entry", "exit"), span.begin.values[0])
        self.end_span(span)
        if stack:
            stack[-1].child_duration += span.duration

    def begin_syscall(self, cpu, name):
        thread = self.running_threads[cpu]
        event = self.emit_event(cpu, f"syscall_entry_{name}", self.random.randrange(6))
        thread.syscall = self.begin_span("syscall", name, thread, event)

    def simulate_step(self, cpu):
        thread, stack = self.running_threads[cpu], self.interrupt_stacks[cpu]
        sample = self.random.random()
        if sample < 0.2 and (stack or thread.tid) and (blocked := self.choose_thread("blocked")):
            self.wake_thread(cpu, blocked)
        elif stack and stack[-1].kind == "softirq" and sample < 0.5:
            self.begin_interrupt(cpu, "irq")
        elif stack:
            self.end_interrupt(cpu)
        elif sample < 0.3:
            self.begin_interrupt(cpu, self.random.choice(("irq", "softirq")))
        elif sample < 0.4 or not thread.tid:
            state = self.random.choice(PREEMPTED_STATES)
            self.switch_thread(cpu, state, self.choose_thread("runnable"))
        elif thread.syscall and sample < 0.65:
            state = self.random.choice(BLOCKED_STATES)
            self.switch_thread(cpu, state, self.choose_thread("runnable"))
        elif thread.syscall:
            self.emit_event(cpu, f"syscall_exit_{thread.syscall.name}", self.random.randrange(99))
            self.end_span(thread.syscall)
            thread.syscall = None
        elif sample < 0.46 and len(self.live_threads) < MAX_THREAD_COUNT:
            child = self.create_thread()
            self.emit_event(cpu, "sched_process_fork", child.name, child.tid, child.tid)
            self.set_state(child, "blocked")
            self.wake_thread(cpu, child, "sched_wakeup_new")
        elif sample > 0.95 and len(self.live_threads) > 2:
            self.begin_syscall(cpu, "exit")
            self.emit_event(cpu, "sched_process_exit", thread.tid)
            self.switch_thread(cpu, self.random.choice(DEAD_STATES), self.choose_thread("runnable"))
        else:
            self.begin_syscall(cpu, self.random.choice(SYSCALLS))

    def encode_packets(self, cpu, segment, loss):
        """LTTng discards events while its current packet is full and the next is not free. It then
        closes the current packet, whose `events_discarded` includes them."""
        events = [event for event in self.events if (event.cpu, event.segment) == (cpu, segment)]
        index = discarded_count = sequence_number = 0
        begin = events[0].time
        while index < len(events):
            recorded = events[index : index + self.random.randint(5, 40)]
            index += len(recorded)
            has_loss = sequence_number and index < len(events) and self.random.random() < 0.15
            if has_loss and loss == "events":
                count = min(self.random.randint(1, 30), len(events) - index)
                index += count
                discarded_count += count
            end = events[min(index, len(events) - 1)].time
            body = b"".join(event.encode() for event in recorded)
            bit_count = 8 * (PACKET_PREFIX.size + len(body))
            context = begin, end, bit_count, bit_count, sequence_number, discarded_count, cpu
            if not (has_loss and loss == "packets"):
                yield PACKET_PREFIX.pack(0xC1FC1FC1, cpu, *context) + body
            begin, sequence_number = end, sequence_number + 1

    def write_trace(self, case, name="trace", loss=None):
        """`loss` is None, "events" for discarded events, or "packets" for overwritten packets."""
        files = {
            f"channel0_{cpu}": [
                packet
                for segment in range(self.segment_count)
                for packet in self.encode_packets(cpu, segment, loss)
            ]
            for cpu in range(CPU_COUNT)
        }
        return case.write_trace(METADATA, name, **files)
