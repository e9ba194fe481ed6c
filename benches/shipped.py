"""Measures the report that `bwpeak roofline --gpu` ships for this GPU's model, and prints it.

Cards of one model differ by a few percent, and a limit should hold on all of them. So `--beside`
takes the report of another card, and each entry is then the faster of the two.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from reference import HARMLESS
from tool import Json, executable, output_of, report_of

SHUFFLED_ROWS, ADDED_ROWS = (32, 64, 128, 256, 4096), (64, 512, 4096)


def patterns(name: str, rows: tuple[int, ...]) -> str:
    return ",".join(f"{name}:{row}B" for row in rows)


def speed(entry: Json) -> float:
    measured = entry.get("plain") or entry.get("measured") or entry
    return 1 / float(measured["seconds"]) if "seconds" in measured else 0


def keep_the_faster(report: Json, other: Json) -> None:
    if other["device"]["name"] != report["device"]["name"]:
        sys.exit(f"--beside is a report of another model, {other['device']['name']}")
    for name in ("rows", "floors", "compute"):
        others = {entry["key"]: entry for entry in other[name]}
        report[name] = [max(own, others.get(own["key"], own), key=speed) for own in report[name]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bwpeak", type=executable, default="bwpeak")
    parser.add_argument("--size", default="1GiB", help="of the access patterns and mixes")
    parser.add_argument("--beside", type=Path, help="the report of another card of this model")
    args = parser.parse_args()
    other = json.loads(args.beside.read_text()) if args.beside else None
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
        if other:
            keep_the_faster(report, other)
            # bwpeak works the roofs out again.
            Path(saved[0]).write_text(json.dumps(report))
            report = report_of([args.bwpeak, "roofline", saved[0]])
    # A healthy H200 touches its power cap when it writes at its peak. Each row keeps its clocks.
    report["warnings"] = [it for it in report["warnings"] if it.get("reasons") != ["power cap"]]
    for warning in report["warnings"]:
        if warning["type"] not in HARMLESS:
            sys.exit(f"this is no healthy, idle card: {warning['message']}")
    report["run"]["command"] = "python3 benches/shipped.py"
    print(json.dumps(report, separators=(",", ":")))


if __name__ == "__main__":
    main()
