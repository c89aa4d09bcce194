"""Rewrites each readable corpus case in every way, compares what readers print, and
requires the result to be valid even where the input is not.

Usage: corpus_round_trip.py CTFKIT CORPUS [BABELTRACE_2_1]
"""

import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ctfkit, corpus, *peers = sys.argv[1:]
FLAGS = ["--clock-seconds", "--no-delta", "--color=never"]


def run_command(*command, **options):
    return subprocess.run(command, capture_output=True, check=False, timeout=300, **options)


def read_sorted_text(program, trace):
    result = run_command(program, trace, *FLAGS)
    return None if result.returncode else sorted(result.stdout.splitlines())


def sort_tokens(lines):
    """Ignores the order within lines, since Babeltrace lists a value's labels in hash table order."""
    return lines and sorted(sorted(re.findall(rb"[^ ,]+", line)) for line in lines)


def extract_values(line):
    """Returns the numbers and strings of `line`, in order. A translation must preserve them."""
    line = re.sub(rb"\b(?:0x[0-9A-F]+|0b[01]+)\b", lambda m: b"%d" % int(m[0], 0), line)
    return re.findall(rb'"(?:[^"\\]|\\.)*"|(?<== )-?\d[\d.e+-]*', line)


def is_translation(original, converted):
    def preserves_values(before, after):
        values = iter(extract_values(after))
        without_flags = re.sub(rb'(0x[0-9A-F]+) \{ "[^}]* \}', rb"\1", before)
        return all(value in values for value in extract_values(without_flags))

    unchanged = set(converted)
    return len(original) == len(converted) and all(
        line in unchanged
        or any(preserves_values(line, other) for other in converted[max(0, i - 64) : i + 64])
        for i, line in enumerate(original)
    )


def find_violations(trace):
    findings = json.loads(run_command(ctfkit, "check", "--json", trace).stdout)["findings"]
    return [finding for finding in findings if finding["severity"] in ("violation", "damage")]


def validate_output(trace, output):
    """Returns why `output` is invalid, or None. Anomalies in the input's data are preserved."""

    def get_kind(finding):
        return re.sub(r"[\d,]+|s\b", "", finding["message"])

    violations = find_violations(output)
    preserved = violations and {get_kind(v) for v in find_violations(trace) if "line" not in v}
    added = [v["message"] for v in violations if get_kind(v) not in preserved]
    return f"is invalid: {added[0]}" if added else None


def check_conversion(trace, original, version, output):
    result = run_command(ctfkit, trace, "-o", "ctf", "-w", output, "--ctf-version", version)
    converted = None if result.returncode else read_sorted_text(ctfkit, output)
    if converted is None:
        return f"fails: {result.stderr[-300:]}"
    if converted != original and not is_translation(original, converted):
        return "differs"
    if failure := validate_output(trace, output):
        return failure
    metadata = b"".join(path.read_bytes() for path in output.rglob("metadata"))
    contexts = b"".join(re.findall(rb"(?ms)^    context := .*?^    }", metadata))
    # Babeltrace crashes on any sequence or variant in the specific context of CTF 1.8.
    for peer in () if re.search(rb"variant <|\[\D", contexts) else peers:
        before = read_sorted_text(peer, trace)
        after = before is not None and read_sorted_text(peer, output)
        if after is None:
            return "Babeltrace can't read it"
        if after and converted == original and after not in (before, converted):
            if sort_tokens(after) != sort_tokens(before):
                return "Babeltrace prints something else"
    return "same" if converted == original else "translated"


def check_metadata_translation(trace, original, version, output):
    result = run_command(ctfkit, trace, "-o", "ctf-metadata", "--ctf-version", version)
    if result.returncode:
        return "refused" if b"`-o ctf` converts" in result.stderr else f"fails: {result.stderr}"
    shutil.copytree(trace, output, copy_function=shutil.copyfile)
    Path(output, "metadata").write_bytes(result.stdout)
    translated = read_sorted_text(ctfkit, output)
    if failure := translated is not None and validate_output(trace, output):
        return failure
    if translated == original:
        return "same"
    return "translated" if translated and is_translation(original, translated) else "differs"


def check_import(trace, output, is_valid):
    records = run_command(ctfkit, trace, "-o", "jsonl").stdout
    result = run_command(
        ctfkit, "import", "--metadata", trace / "metadata", "-w", output, input=records
    )
    if result.returncode:
        # JSON records omit packet headers, so an import cannot select a variant option in one.
        is_refused = b": packet-header." in result.stderr or (
            result.returncode == 1 and not is_valid
        )
        return "refused" if is_refused else f"fails: {result.stderr[-300:]}"
    if failure := validate_output(trace, output):
        return failure
    imported_records = run_command(ctfkit, output, "-o", "jsonl").stdout
    return (
        "same"
        if sorted(imported_records.splitlines()) == sorted(records.splitlines())
        else "differs"
    )


def check_case(row):
    trace, outcomes = Path(corpus, row["case"], "trace"), {}
    original = read_sorted_text(ctfkit, trace)
    is_single = original and list(trace.rglob("metadata")) == [trace / "metadata"]
    with tempfile.TemporaryDirectory() as output:
        for version in ("1.8", "2") if original is not None else ():
            outcomes[f"to {version}"] = check_conversion(
                trace, original, version, Path(output, version)
            )
            if is_single:
                outcomes[f"metadata to {version}"] = check_metadata_translation(
                    trace, original, version, Path(output, f"metadata-{version}")
                )
        if is_single:
            outcomes["import"] = check_import(
                trace, Path(output, "import"), row["verdict"] in ("valid", "real")
            )
    return [(row["case"], *outcome) for outcome in outcomes.items()]


with open(Path(corpus, "MANIFEST.tsv")) as manifest:
    rows = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))
with ThreadPoolExecutor(2) as pool:
    results = [result for item in pool.map(check_case, rows) for result in item]
failures = [result for result in results if result[2] not in ("same", "translated", "refused")]
for failure in failures:
    print(*failure, sep=": ")
for (operation, outcome), count in sorted(Counter(result[1:] for result in results).items()):
    if outcome in ("same", "translated", "refused"):
        print(f"{operation}: {count} {outcome}")
sys.exit(bool(failures) or not results)
