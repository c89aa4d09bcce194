"""Qualified and demangled names of C++ functions."""

import json
import shutil
import struct
import unittest

from support import TYPES, TraceTestCase, run_program
from symbols_support import read_symbols, run_tool

SOURCE = """namespace nav {
struct Planner { int run(int) const &; int operator()(int); };
struct Lidar { int run(int (*)(char)); };
int Planner::run(int n) const & { return [](auto m) { return m; }(n); }
int Planner::operator()(int n) { return n; }
int Lidar::run(int (*)(char)) { return 1; }
template <class T, class U> const T *clamp(T *value, U) { return value; }
template <class T> bool operator<(Lidar, T) { return true; }
template <class T> int (*choose(T))(char) { return nullptr; }
static int scale(int n) { return n; }
namespace { int filter(int n) { return n; } }
}
extern "C" int f(int n) { return n; }
int main(int n, char **)
{
    nav::choose(n);
    return *nav::clamp(&n, 'a') + (nav::Lidar{} < n) + nav::scale(n) + nav::filter(n);
}
"""
EXPECTED_NAMES = {
    "_ZNKR3nav7Planner3runEi": "nav::Planner::run",
    "_ZN3nav7PlannerclEi": "nav::Planner::operator()",
    "_ZN3nav5Lidar3runEPFicE": "nav::Lidar::run",
    "_ZN3nav5clampIicEEPKT_PS1_T0_": "nav::clamp<int, char>",
    "_ZN3navltIiEEbNS_5LidarET_": "nav::operator< <int>",
    "_ZN3nav6chooseIiEEPFicET_": "int (*nav::choose<int>(int))(char)",
    "_ZN3navL5scaleEi": "nav::scale",
    "_ZN3nav12_GLOBAL__N_1L6filterEi": "nav::(anonymous namespace)::filter",
    "_ZZNKR3nav7Planner3runEiENKUlT_E_clIiEEDaS1_": (
        "nav::Planner::run(int) const &::{lambda(auto:1)#1}::operator()<int>"
    ),
    "f": "f",
}
METADATA = (
    TYPES
    + """
trace { major = 1; minor = 8; byte_order = le; };
stream { event.header := struct { uint8_t id; uint32_t timestamp; }; };
event { id = 1; name = func_entry_a; fields := struct { uint64_t callee; }; };
event { id = 2; name = func_exit_a; fields := struct { uint64_t callee; }; };
"""
)


@unittest.skipUnless(shutil.which("g++"), "not installed: g++")
class CppNames(TraceTestCase):
    def compile_program(self, *flags):
        (self.directory / "main.cpp").write_text(SOURCE)
        run_tool("g++", *flags, "main.cpp", "-o", "main", cwd=self.directory)
        return self.directory / "main"

    def write_calls(self, addresses):
        data = b"".join(
            struct.pack("<BIQ", class_id, 10 * index + class_id, address)
            for index, address in enumerate(addresses)
            for class_id in (1, 2)
        )
        return self.write_trace(METADATA, s=data)

    def write_program_trace(self, program):
        symbols = read_symbols(program)
        return self.write_calls(symbols[name][0] for name in EXPECTED_NAMES)

    def read_slice_names(self, trace, symbol_file):
        output = run_program(trace, "--elf", symbol_file, "-o", "trace-event").stdout
        records = json.loads(output)["traceEvents"]
        return [record["name"] for record in records if record["ph"] == "B"]

    def test_names_slices_from_dwarf_or_symbol_table(self):
        for flag in "-g", "-gdwarf-3", "-g0":
            with self.subTest(flag=flag):
                program = self.compile_program(flag)
                names = self.read_slice_names(self.write_program_trace(program), program)
                self.assertEqual(names, list(EXPECTED_NAMES.values()))

    def test_latency_analysis_distinguishes_methods_with_same_name(self):
        program = self.compile_program("-g")
        trace = self.write_program_trace(program)
        report = run_program("analyze", "latency", trace, "--elf", program).stdout
        self.assertRegex(report, r"function +nav::Planner::run +1 ")
        self.assertRegex(report, r"function +nav::Lidar::run +1 ")

    def test_names_slices_from_nm_output(self):
        program = self.compile_program()
        trace, nm_file = self.write_program_trace(program), self.directory / "main.sym"
        for flag in "-n", "-C", "-SC":
            with self.subTest(flag=flag):
                nm_file.write_text(run_tool("nm", flag, program))
                names = self.read_slice_names(trace, nm_file)
                self.assertEqual(names, list(EXPECTED_NAMES.values()))

    def test_keeps_clone_suffix_and_names_of_variables(self):
        nm_file = self.directory / "main.sym"
        nm_file.write_text(
            "00000100 t _ZN3nav4planEi.cold\n"
            "00000200 t nav::plan(int) (.cold)\n"
            "00000300 b _ZZN3nav4planEiE5count\n"
            "00000400 V _ZTIFviE\n"
        )
        self.assertEqual(
            self.read_slice_names(self.write_calls([0x100, 0x200, 0x300, 0x400]), nm_file),
            [
                "nav::plan [clone .cold]",
                "nav::plan (.cold)",
                "nav::plan(int)::count",
                "typeinfo for void (int)",
            ],
        )
