"""Checks an exported header on an NVIDIA GPU: its results, and its speed against the report's.

Needs a report of `bwpeak memcpy --shapes all`, a C++ compiler and the CUDA toolkit. The random
calls also run under compute-sanitizer if that is on the PATH.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tool import Json, executable, output_of

HERE = Path(__file__).resolve().parent
GIB = 1 << 30

# A smaller flat copy takes less time than the host needs to submit it, which the audit leaves out.
SMALLEST_FLAT = 16 << 20

# An element's bytes, then the source's columns and rows.
TRANSPOSES = [(4, 8192, 8192), (2, 12289, 10007), (1, 16384, 16384), (1, 3, 50_000_000)]


def line_of(case: Json) -> str:
    """A case as `exported.cpp` reads it."""
    if batch := case.get("batch"):
        side = f"0 {batch['size']} 0"
        return f"batch {batch['size']} {batch['count']} 1 {side} {side}"
    if region := case.get("region"):
        sides = [f"0 {region[s]['row']} {region[s]['slice']}" for s in ("source", "destination")]
        extent = f"{region['width']} {region['height']} {region['depth']}"
        return f"{case['shape']} {extent} {sides[0]} {sides[1]}"
    return f"1d {case['bytes']} 1 1 {case['source_offset']} 0 0 {case['destination_offset']} 0 0"


def is_timed(case: Json) -> bool:
    is_large = case.get("shape", "1d") != "1d" or case["bytes"] >= SMALLEST_FLAT
    is_on_device = not any(case.get("batch", {}).get(way) for way in ("from_host", "to_host"))
    return bool(case["cliff"]) and case["launch"] == "eager" and is_large and is_on_device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--bwpeak", type=executable, default="bwpeak")
    parser.add_argument("--cuda", type=Path, default=Path("/usr/local/cuda"))
    arguments = parser.parse_args()
    cliffs = list(filter(is_timed, json.loads(arguments.report.read_text())["audit"]))

    with tempfile.TemporaryDirectory() as folder:
        output_of([arguments.bwpeak, "export", str(arguments.report), "--output", folder])
        check, timer = f"{folder}/check", f"{folder}/timer"
        flags = [f"-I{folder}", f"-I{arguments.cuda}/include", f"-L{arguments.cuda}/lib64/stubs"]
        for source, program in [("../tests/export/check.cpp", check), ("exported.cpp", timer)]:
            build = ["c++", "-std=c++17", "-O1", str(HERE / source), "-o", program]
            output_of([*build, *flags, "-lcuda"])

        lines = [f"{by} {GIB} 1 1 0 0 0 0 0 0" for by in ("vendor", "1d")]
        for element, columns, rows in TRANSPOSES:
            side = f"0 {element} {element * columns}"
            lines.append(f"transpose {element} {columns} {rows} {side} {side}")
        given = "\n".join(lines + [line_of(case) for case in cliffs])
        timed = subprocess.run([timer], input=given, stdout=subprocess.PIPE, text=True, check=True)
        vendor, flat, *seconds = map(float, timed.stdout.split())
        print(f"1 GiB, the header's rate over memcpy's: {vendor / flat:.3f}")
        for (element, columns, rows), taken in zip(TRANSPOSES, seconds, strict=False):
            share = element * columns * rows / taken * vendor / GIB
            print(f"{rows} x {columns} of {element} B transposed, over memcpy's: {share:.3f}")
        for case, taken in zip(cliffs, seconds[len(TRANSPOSES) :], strict=True):
            print(f"{case['key']}, over the report's: {case['plain']['seconds'] / taken:.3f}")

        print(output_of([check, "5000", "22"]), end="", flush=True)
        if sanitizer := shutil.which("compute-sanitizer"):
            print(output_of([sanitizer, "--error-exitcode=1", check, "2000", "18"]), end="")


if __name__ == "__main__":
    main()
