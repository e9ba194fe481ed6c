"""Checks `bwpeak.bench` on a GPU: its verdicts, its times, its cost, and the early stop.

    python3 benches/verdicts.py                        # everything, in a few minutes
    python3 benches/verdicts.py verdicts:64 --runs 3   # one check, on buffers of 64 MiB

It needs PyTorch, Triton and the bwpeak package. It starts with no cached limit and no compiled
Triton kernel, prints a line for each finding, and exits 1 if any is marked FAIL.
"""

import argparse
import importlib
import math
import os
import statistics
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton

import bwpeak

sys.path.append(str(Path(__file__).parents[1] / "examples"))
example = importlib.import_module("autotune")

Launch = Callable[[], object]
MIB = 1 << 20
KNOWN_SECONDS, MEASURED_SECONDS = 0.3, 5.0
EVERYTHING = [
    *(f"verdicts:{mib}" for mib in (1, 4, 16, 64, 256, 1024, 4096)),
    *(f"do-bench:{mib}" for mib in (64, 256, 1024, 4096)),
    *("hazards:256", "evict-last:16", "ways:64", "mix:4096", "product:32"),
    *("stop:64", "stop:1024"),
]
# For the tuned copy: elements in a block, and warps.
SHAPES = [(1024, 8), (2048, 4), (4096, 8)]


def floats(mib: int) -> torch.Tensor:
    return torch.empty(mib * MIB // 4, device="cuda").uniform_(1, 2)


def triton_copy(y: Any, x: Any, block: int, warps: int, eviction: str = "") -> Launch:
    n = x.numel()
    kernel = example.copy[(triton.cdiv(n, block),)]
    return lambda: kernel(y, x, n, BLOCK=block, EVICTION=eviction, num_warps=warps)


def figures(result: bwpeak.Judged) -> str:
    times = (f"{1e6 * (seconds or 0):.2f} us" for seconds in (result.seconds, result.limit_seconds))
    return " against a limit of ".join(times)


class Checks:
    """Each check takes the size of one buffer in MiB."""

    def __init__(self, runs: int, configs: int) -> None:
        self.runs, self.configs, self.failures = runs, configs, 0
        self.known: set[object] = set()

    def say(self, holds: bool | None, text: str) -> None:
        self.failures += holds is False
        print(f"{'--' if holds is None else 'ok' if holds else 'FAIL':4} {text}", flush=True)

    def bench(self, launch: Launch, *traffic: Any, **more: Any) -> tuple[bwpeak.Judged, float]:
        """With the seconds that the call took. Measuring a new limit is judged here."""
        launch()
        torch.cuda.synchronize()
        key = (*(sum(array.nbytes for array in side) for side in traffic), *more.items())
        for _ in range(1 if key in self.known else 2):
            started = time.perf_counter()
            result = bwpeak.bench(launch, *traffic, **more)
            cost = time.perf_counter() - started
            if key not in self.known:
                self.known.add(key)
                self.say(cost < MEASURED_SECONDS, f"a first call for {key} took {cost:.2f} s")
        return result, cost

    def verdicts(self, mib: int) -> None:
        a, b, y = floats(mib), floats(mib), floats(mib)
        half, shape = len(a) // 2, (1 << len(a).bit_length() // 2, -1)
        transposed = a.view(shape).t()
        packed = y.view(transposed.shape)
        block, warps = min(
            SHAPES, key=lambda it: triton.testing.do_bench(triton_copy(y, a, *it), warmup=1, rep=10)
        )
        cases: list[tuple[str, Launch, list[Any], str]] = [
            ("Triton copy", triton_copy(y, a, block, warps), [a], "at-limit"),
            ("half a copy", triton_copy(y[:half], a[:half], block, warps), [a], "impossible"),
            ("transpose", lambda: packed.copy_(transposed), [a], "headroom"),
            ("add", lambda: torch.add(a, b, out=y), [a, b], "at-limit"),
        ]
        for name, launch, reads, expected in cases:
            results, costs = zip(
                *(self.bench(launch, reads, [y]) for _ in range(self.runs)), strict=True
            )
            seen = Counter(result.verdict for result in results)
            is_too_small = expected != "at-limit" and "launch takes most" in str(results[0])
            holds = seen == {expected: self.runs} or (None if is_too_small else False)
            self.say(holds, f"{name}, {mib} MiB: {dict(seen)}; {figures(results[-1])}")
            self.say(max(costs) < KNOWN_SECONDS, f"  the slowest call took {max(costs):.3f} s")
            if holds is False:
                print(results[-1], flush=True)

    def do_bench(self, mib: int) -> None:
        x, y = floats(mib), floats(mib)
        launch, ratios, costs = triton_copy(y, x, *SHAPES[0]), [], []
        for _ in range(min(self.runs, 5)):
            result, cost = self.bench(launch, [x], [y], timed_with="do-bench")
            ratios.append(1e3 * (result.seconds or 0) / triton.testing.do_bench(launch))
            costs.append(cost)
        ratio = statistics.median(ratios)
        self.say(abs(ratio - 1) <= 0.02, f"do-bench, {mib} MiB: {ratio:.4f} of Triton's time")
        self.say(max(costs) < KNOWN_SECONDS, f"  the slowest call took {max(costs):.3f} s")

    def hazards(self, mib: int) -> None:
        x, y, side = floats(mib), floats(mib), torch.cuda.Stream()

        def waits() -> None:
            y.copy_(x)
            torch.cuda.synchronize()

        def on_the_side() -> None:
            with torch.cuda.stream(side):
                y.copy_(x)

        def joined() -> None:
            side.wait_stream(torch.cuda.current_stream())
            on_the_side()
            torch.cuda.current_stream().wait_stream(side)

        for launch, note in [(waits, "waits for"), (on_the_side, "another stream"), (joined, "")]:
            result = bwpeak.bench(launch, x, y)
            is_told = note in str(result) if note else "host's clock" not in str(result)
            holds = is_told and result.verdict != "impossible"
            self.say(holds, f"{launch.__name__}: {result.verdict}; {figures(result)}")
        result = bwpeak.bench(lambda: None, x, y)
        self.say(result.verdict == "impossible", f"no work: {result.verdict}; {figures(result)}")
        started = time.perf_counter()
        for _ in range(1000):
            bwpeak.floor(x, y)
        cost = 1e3 * (time.perf_counter() - started)
        self.say(cost < 100, f"a known floor takes {cost:.1f} us")

    def evict_last(self, mib: int) -> None:
        """The hint must not carry its lines past the flush."""
        x, y = floats(mib), floats(mib)
        for hint in ("", "evict_last"):
            result = bwpeak.bench(triton_copy(y, x, *SHAPES[0], hint), x, y)
            self.say(result.verdict != "impossible", f"hint {hint!r}: {figures(result)}")

    def ways(self, mib: int) -> None:
        x, y = floats(mib), floats(mib)
        launch = triton_copy(y, x, *SHAPES[0])
        torch.cuda.synchronize()
        for way in ("loop", "graph", "cupti"):
            with torch.cuda.stream(torch.cuda.Stream()):
                result, _ = self.bench(launch, [x], [y], timed_with=way)
            self.say(result.verdict == "at-limit", f"{way}: {result.verdict}; {figures(result)}")
        flush = torch.empty(100 * MIB, dtype=torch.int8, device="cuda")
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(20):
                flush.zero_()
                launch()
                torch.cuda.synchronize()
        own = [event.device_time for event in profile.events() if event.name == "copy"]
        self.say(None, f"CUPTI itself gives {statistics.median(own or [math.nan]):.2f} us")

    def mix(self, mib: int) -> None:
        """The limit that takes longest to measure: two operations, at a large size."""
        x = floats(mib)
        y = torch.empty_like(x, dtype=torch.uint8)
        result, _ = self.bench(lambda: y.copy_(x), [x], [y])
        self.say(result.verdict != "impossible", f"a cast: {result.verdict}; {figures(result)}")

    def product(self, mib: int) -> None:
        n = math.isqrt(mib * MIB // 2)
        a, b, c = (torch.randn(n, n, device="cuda", dtype=torch.bfloat16) for _ in range(3))
        arithmetic = {"flops": 2 * n**3, "unit": "bf16-tensor"}
        result, _ = self.bench(lambda: torch.mm(a, b.T, out=c), [a, b], [c], **arithmetic)
        holds = result.bound_by == "compute" and result.verdict != "impossible"
        self.say(holds, f"a product: {result.verdict}; {figures(result)}")

    def stop(self, mib: int) -> None:
        """The full search comes second, so any kernel that is already compiled is in its favour."""
        x, y = floats(mib), floats(mib)
        # Triton's own start-up is part of neither.
        triton_copy(y, x, 128, 1)()
        costs, winners = [], []
        for stops_early in (True, False):
            started = time.perf_counter()
            best = example.tune(y, x, example.CONFIGS[: self.configs], stops_early).best_config
            costs.append(time.perf_counter() - started)
            block, hint = best.kwargs["BLOCK"], best.kwargs["EVICTION"]
            winners.append(triton_copy(y, x, block, best.num_warps, hint))
        # One timing of 64 MiB is off by up to 2%.
        rounds = [[triton.testing.do_bench(launch) for launch in winners] for _ in range(7)]
        early, full = map(statistics.median, zip(*rounds, strict=True))
        self.say(
            early <= 1.02 * full, f"early stop, {mib} MiB: {early / full:.4f} of the best time"
        )
        self.say(costs[0] <= costs[1] / 2, f"  it took {costs[0]:.1f} s against {costs[1]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Checks bwpeak.bench on a GPU.")
    parser.add_argument("checks", nargs="*", metavar="CHECK:MIB", help=" ".join(EVERYTHING))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--configs", type=int, default=len(example.CONFIGS))
    arguments = parser.parse_args()
    checks = Checks(arguments.runs, arguments.configs)
    print(torch.cuda.get_device_name(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(BWPEAK_CACHE_DIR=folder, TRITON_CACHE_DIR=folder)
        for check in arguments.checks or EVERYTHING:
            name, _, mib = check.partition(":")
            try:
                getattr(checks, name.replace("-", "_"))(int(mib))
            except Exception:  # the other checks still count
                checks.say(False, f"{check}: {traceback.format_exc(limit=-3)}")
            torch.cuda.empty_cache()
    sys.exit(1 if checks.failures else 0)


if __name__ == "__main__":
    main()
