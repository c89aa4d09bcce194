"""--elf, with a firmware for a Cortex-M."""

import json
import struct

from support import TYPES, TraceTestCase, run_program
from symbols_support import read_symbols, run_tool

SOURCE = """char queue[8];
__attribute__((noreturn)) void halt(void) { for (;;) {} }
void fail(void)
{
    halt();
}
void reset(void) { queue[0] = 1; fail(); }
int unused(int n) { return n * n * n / (n + 3) + n * n / (n + 5) + n * n / (n + 7) + n / 9; }
"""
METADATA = (
    TYPES
    + """
trace { major = 1; minor = 8; byte_order = le; };
stream { event.header := struct { uint8_t id; uint32_t timestamp; }; };
event { id = 1; name = func_entry_a; fields := struct { uint32_t callee; uint32_t caller; }; };
event { id = 2; name = func_exit_a; fields := struct { uint32_t callee; uint32_t caller; }; };
event { id = 3; name = put; fields := struct { uint32_t object; uint32_t size; }; };
event { id = 4; name = note; fields := struct { string text; }; };
"""
)


class Firmware(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.link_firmware(0x8000)

    def link_firmware(self, address):
        (self.directory / "main.c").write_text(SOURCE)
        flags = f"-g -mcpu=cortex-m3 -nostdlib -ffunction-sections -Wl,--gc-sections,-ereset,-Ttext={address:x}"
        run_tool(
            "arm-none-eabi-gcc", *flags.split(), "main.c", "-o", "main.elf", cwd=self.directory
        )
        self.elf = self.directory / "main.elf"
        self.symbols = read_symbols(self.elf, "arm-none-eabi-")
        self.fail_address, size = self.symbols["fail"]
        # The call of `halt` is the last instruction, so it returns to the start of `reset`.
        self.call = (self.symbols["halt"][0] | 1, self.fail_address + size | 1)

    def symbolize_events(self, events, *flags):
        data = b"".join(struct.pack("<BIII", class_id, 9, *fields) for class_id, *fields in events)
        return run_program(self.write_trace(METADATA, s=data), "--elf", self.elf, *flags)

    def test_symbolizes_thumb_address_and_return_address_by_call_site(self):
        record = json.loads(
            self.symbolize_events([(1, self.fail_address | 1, self.call[1])], "-o", "jsonl").stdout
        )
        callee, caller = record["debug_info"].values()
        self.assertEqual(
            callee, {"bin": f"main.elf@{self.fail_address:#x}", "func": "fail+0", "src": "main.c:4"}
        )
        self.assertEqual([caller["func"], caller["src"]], ["fail+0x8", "main.c:5"])

    def test_ignores_discarded_code_near_address_zero(self):
        self.link_firmware(0)
        events = [(1, self.fail_address + step, 0) for step in range(0, 8, 2)]
        lines = self.symbolize_events(events, "-o", "jsonl").stdout.splitlines()
        symbol_infos = [json.loads(line)["debug_info"]["callee"] for line in lines]
        self.assertEqual([symbol_info["func"][:5] for symbol_info in symbol_infos], ["fail+"] * 4)
        self.assertNotIn("main.c:8", [symbol_info["src"] for symbol_info in symbol_infos])

    def test_names_slices_by_function_or_address(self):
        events = [(1, *self.call), (1, 0x9999999, 0), (2, 0x9999999, 0), (2, *self.call)]
        records = json.loads(self.symbolize_events(events, "-o", "trace-event").stdout)[
            "traceEvents"
        ]
        names = [record["name"] for record in records if record["ph"] == "B"]
        self.assertEqual(names, ["halt", "0x9999999"])

    def test_address_field_symbolizes_data_address(self):
        address = self.symbols["queue"][0] + 3
        text = self.symbolize_events([(3, address, 1)], "--address-field", "object").stdout
        symbol_info = f'{{ bin = "main.elf@{address:#x}", func = "queue+0x3", src = "" }}'
        self.assertTrue(text.endswith(f"size = 1 }}, {{ object = {symbol_info} }}\n"), text)

    def write_nm_file(self, data):
        self.elf = self.directory / "main.sym"
        self.elf.write_bytes(data)

    def read_function_names(self, events):
        result = self.symbolize_events(events, "-o", "jsonl", "--address-field", "object")
        self.assertEqual(result.stderr, "")
        records = map(json.loads, result.stdout.splitlines())
        return [info["func"] for record in records for info in record["debug_info"].values()]

    def test_reads_nm_output_with_any_options_and_encoding(self):
        events = [(1, *self.call), (3, self.symbols["queue"][0] + 3, 1), (3, 0x9999999, 1)]
        for flags, newline, encoding in [
            ("", "\n", "utf-8"),
            ("-S", "\r\n", "utf-8-sig"),
            ("-n -C", "\r\n", "utf-16"),
            ("-S -n -l -a --special-syms", "\n", "utf-8"),
        ]:
            with self.subTest(flags=flags):
                text = run_tool("arm-none-eabi-nm", *flags.split(), self.directory / "main.elf")
                self.write_nm_file(text.replace("\n", newline).encode(encoding))
                self.assertEqual(
                    self.read_function_names(events), ["halt+0", "fail+0x8", "queue+0x3", ""]
                )

    def test_nm_output_prefers_strong_symbol_and_respects_sizes(self):
        self.write_nm_file(
            b"         U missing\n"
            b"00000101 00000010 W Alias_Handler\n"
            b"00000101 00000010 T Default_Handler\n"
            b"00000200 00000004 t f\n"
            b"00000300 00000004 t _Zinvalid"
        )
        events = [(3, address, 0) for address in (0x101, 0x10F, 0x120, 0x201, 0x301)]
        self.assertEqual(
            self.read_function_names(events),
            ["Default_Handler+0", "Default_Handler+0xe", "", "f+0", "_Zinvalid+0"],
        )

    def test_reports_invalid_nm_output(self):
        for data, cause in [
            (b"", "it defines no function or variable"),
            (b"         U missing\n", "it defines no function or variable"),
            (b"00008000 T halt\n\nhalt T 8000 4\n", "line 3 does not have the format"),
            (b"00008000 T ha\0lt\n", "line 1 does not have the format"),
            (b"00008000 ", "line 1 does not have the format"),
            (b"\xff\xfe0", "line 1 does not have the format"),
        ]:
            with self.subTest(data=data):
                self.write_nm_file(data)
                result = self.symbolize_events([])
                self.assertEqual(result.returncode, 1)
                self.assertIn(f"not an ELF file or the output of nm: {cause}", result.stderr)

    def test_does_not_overwrite_nm_output(self):
        data = b"00008000 T halt\n"
        self.write_nm_file(data)
        self.assertNotEqual(self.symbolize_events([(1, *self.call)], "-w", self.elf).returncode, 0)
        self.assertEqual(self.elf.read_bytes(), data)

    def test_reports_invalid_address_field_and_elf_file(self):
        for field, message in ("objet", "did you mean `object`"), ("text", "is no integer"):
            result = self.symbolize_events([], "--address-field", field)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)
        self.elf = self.directory / "main.c"
        result = self.symbolize_events([])
        self.assertEqual(result.returncode, 1)
        self.assertIn("main.c: not an ELF file", result.stderr)
