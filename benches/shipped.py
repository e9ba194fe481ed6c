"""Measures the report that `bwpeak roofline --gpu` ships for this GPU's model, and prints it."""

import argparse
import json
import sys
import tempfile
import time

from reference import HARMLESS
from tool import executable, output_of, report_of

SHUFFLED_ROWS, ADDED_ROWS = (32, 64, 128, 256, 4096), (64, 512, 4096)


def patterns(name: str, rows: tuple[int, ...]) -> str:
    return ",".join(f"{name}:{row}B" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bwpeak", type=executable, default="bwpeak")
    parser.add_argument("--size", default="1GiB", help="of the access patterns and mixes")
    args = parser.parse_args()
    run = ["run", "--sizes", args.size]
    writing = f"{patterns('scatter', SHUFFLED_ROWS)},{patterns('scatter-add', ADDED_ROWS)}"
    # The roofs come last, because matrix multiplications leave the GPU hot.
    parts = [
        [*run, "--ops", "copy,read", "--access", patterns("gather", SHUFFLED_ROWS)],
        [*run, "--access", writing],
        [*run, "--ops", "4:1,1:2,1:4"],
        ["roofline"],
    ]
    with tempfile.TemporaryDirectory() as folder:
        saved = [f"{folder}/{index}.json" for index in range(len(parts))]
        for part, path in zip(parts, saved, strict=True):
            began = time.monotonic()
            output_of([args.bwpeak, *part, "--device", "0", "--output", path])
            print(f"{time.monotonic() - began:5.1f} s  bwpeak {' '.join(part)}", file=sys.stderr)
        report = report_of([args.bwpeak, "roofline", *saved])
    # A healthy H200 touches its power cap when it writes at its peak. Each row keeps its clocks.
    report["warnings"] = [it for it in report["warnings"] if it.get("reasons") != ["power cap"]]
    for warning in report["warnings"]:
        if warning["type"] not in HARMLESS:
            sys.exit(f"this is no healthy, idle card: {warning['message']}")
    report["run"]["command"] = "python3 benches/shipped.py"
    print(json.dumps(report, separators=(",", ":")))


if __name__ == "__main__":
    main()
