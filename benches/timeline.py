"""Shows how busy DRAM and L2 are over the course of one call of bwpeak's best kernel.

Needs `ncu` on the PATH, and leave to read the GPU's counters.
"""

import argparse
import csv
import re
import shlex
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from tool import Json, executable, output_of, report_of

METRICS = ("dramc__read_throughput", "dramc__write_throughput", "lts__throughput")
INTERVAL_US = "profiler__pmsampler_interval_time"
# In percent of DRAM's cycles. Under this, the kernel waits.
PAUSED = 60
# A sample belongs to a phase if that direction has this many times the other's traffic.
PREVAILS = 3
START_US, END_US, DRAWN_US = 50, 10, 110
BAR = 60
# A larger size is first searched at this one, so its own calls would not be the ones profiled.
SIZE = "1GiB"


class Sample(NamedTuple):
    """Each is a percentage of that unit's peak."""

    read: float
    write: float
    l2: float

    @property
    def dram(self) -> float:
        return self.read + self.write

    @property
    def phase(self) -> str:
        if self.dram < PAUSED:
            return "Pauses"
        if self.read > PREVAILS * self.write:
            return "Mostly loads"
        return "Mostly stores" if self.write > PREVAILS * self.read else "Mixed"


def profile(ncu: str, bwpeak: str, row: Json) -> str:
    """ncu's CSV for some calls of the row's best kernel. Not all of them are whole calls."""
    flags = ["--clock-control", "none", "--cache-control", "none", "--launch-count", "8"]
    flags += ["--section", "PmSampling", "--pm-sampling-interval", "1000"]
    flags += ["--kernel-name", row["tuned"]["kernel"]]
    with tempfile.TemporaryDirectory() as folder:
        saved = f"{folder}/timeline.ncu-rep"
        replay = [bwpeak, *shlex.split(row["replay"])[1:], "--quick"]
        output_of([ncu, *flags, "--export", saved, *replay])
        values = ["--page", "raw", "--print-metric-instances", "values", "--csv"]
        return output_of([ncu, "--import", saved, *values])


def samples_of(launch: dict[str, str], seconds: float) -> list[Sample]:
    """The busiest stretch that is as long as a call, since ncu also samples before and after it."""

    def series(metric: str) -> list[float]:
        cells = (cell for name, cell in launch.items() if metric in name and "(" in cell)
        listed = next(cells, "(").split("(", 1)[1]
        return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", listed)]

    samples = [Sample(*values) for values in zip(*map(series, METRICS), strict=False)]
    if not samples:
        return []
    count = round(seconds * 1e6 / float(launch[INTERVAL_US].split()[0]))
    stretches = (samples[start : start + count] for start in range(len(samples)))
    return max(stretches, key=traffic)


def traffic(samples: list[Sample]) -> float:
    return sum(sample.dram for sample in samples)


def show(samples: list[Sample], seconds: float) -> None:
    in_a_us = len(samples) / (seconds * 1e6)
    start, end, drawn = (max(1, round(us * in_a_us)) for us in (START_US, END_US, DRAWN_US))
    middle = samples[start:-end]
    parts = {"The whole call": samples, f"Its first {START_US} us": samples[:start]}
    parts[f"Its last {END_US} us"] = samples[-end:]
    for phase in ("Mostly loads", "Mostly stores", "Mixed", "Pauses"):
        parts[phase] = [sample for sample in middle if sample.phase == phase]
    print("| Part | Of the time | DRAM busy | Reading | Writing | L2 busy |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, part in parts.items():
        if part:
            read, write, l2 = (mean(values) for values in zip(*part, strict=True))
            shares = (100 * len(part) / len(samples), read + write, read, write, l2)
            print(f"| {name} | " + " | ".join(f"{share:.1f}%" for share in shares) + " |")

    print(f"\n{DRAWN_US} us from the middle of the call, with r for reads and W for writes:\n")
    for index, sample in enumerate(samples[len(samples) // 2 :][:drawn]):
        bar = "r" * round(sample.read * BAR / 100) + "W" * round(sample.write * BAR / 100)
        print(f"{index / in_a_us:6.1f} |{bar:{BAR}}| L2 {sample.l2:3.0f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bwpeak", type=executable, default="bwpeak")
    parser.add_argument("--ncu", type=executable, default="ncu")
    parser.add_argument("--op", default="copy")
    parser.add_argument("--kernel", default="*", help="search only the kernels that match")
    parser.add_argument("--csv", type=Path, help="also save every sample, as ncu prints them")
    args = parser.parse_args()
    command = [args.bwpeak, "--device", "0", "--ops", args.op, "--sizes", SIZE]
    (row,) = report_of([*command, "--kernel", args.kernel])["rows"]
    if not row["tuned"]:
        sys.exit(f"bwpeak has no kernel for {row['key']} ({row['status']})")
    print(f"{row['tuned']['gb_per_s']:.0f} GB/s by: {row['replay']}\n", flush=True)

    printed = profile(args.ncu, args.bwpeak, row)
    if args.csv:
        args.csv.write_text(printed)
    csv.field_size_limit(sys.maxsize)
    launches = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
    seconds = row["tuned"]["seconds"]
    whole = max((samples_of(launch, seconds) for launch in launches), key=traffic, default=[])
    if not traffic(whole):
        sys.exit("ncu gave no samples of DRAM's traffic; not every GPU and driver can take them")
    show(whole, seconds)


if __name__ == "__main__":
    main()
