"""Looks up the least time that a kernel can take, in a file from `--format limits`.

    bwpeak roofline roofs.json --format limits > limits.json
    python examples/limits.py limits.json 50331648 50331648 --timed-with do-bench

It gives what `bwpeak roofline` gives, needs only the standard library, and is meant to be copied:
an autotuner can call `limit_seconds` and stop once it is close enough.
"""

import argparse
import itertools
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

# How bwpeak times in the same way. With no word on it: from DRAM, back to back.
TIMINGS = {
    None: ("stream", "eager"),
    "do-bench": ("do-bench", "eager"),
    "loop": ("hot", "eager"),
    "graph": ("hot", "graph"),
    "ncu": ("cold", "eager"),
}
MEASURED, INTERPOLATED, EXTRAPOLATED = range(3)
SAME_MIX, NEAR_MIX, SAME_SIZE, SAME_BYTES, FARTHEST, WIDEST_BEND = 0.01, 0.05, 0.001, 12, 2, 2.01


class Time(NamedTuple):
    """One operation at the wanted size. The surest, then the fastest, sorts first."""

    basis: int
    seconds: float
    written_share: float


def on_line(x0: float, y0: float, x1: float, y1: float, x: float) -> float:
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


def empty_launch(limits: Json, protocol: str, launch: str) -> float:
    floors = {(f["protocol"], f["launch"]): float(f["seconds"]) for f in limits["floors"]}
    return floors.get((protocol, launch), 0.0)


def at_size(limits: Json, curve: Json, traffic: int) -> Time | None:
    large, pin_rate = limits["large_traffic_bytes"], limits["pin_rate_gb_per_s"]
    cache = limits["device"]["cache_bytes"]
    floor = empty_launch(limits, curve["protocol"], curve["launch"])
    points = [(point["traffic_bytes"], point["seconds"]) for point in curve["points"]]
    near, seconds = min(points, key=lambda point: abs(point[0] - traffic))
    share = curve["written_share"]
    if abs(near - traffic) <= max(SAME_BYTES, SAME_SIZE * traffic):
        return Time(MEASURED, seconds, share)
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        if x0 <= traffic < x1:
            between = on_line(x0, y0, x1, y1, traffic)
            # Where the cache runs out, the bend may lie just under the upper row.
            if curve["protocol"] == "hot" and x1 > cache / 2 and x0 < large:
                if x1 > WIDEST_BEND * x0:
                    return None
                if (still_cached := on_line(0, min(floor, y0), x0, y0, traffic)) < between:
                    return Time(EXTRAPOLATED, still_cached, share)
            return Time(INTERPOLATED, between, share)
    if min(traffic, near) >= large:
        scaled = seconds * traffic / near
        if traffic > near and pin_rate:
            scaled = min(scaled, seconds + (traffic - near) / (1e9 * pin_rate))
        elif traffic > FARTHEST * near:
            return None
        return Time(EXTRAPOLATED, scaled, share)
    if traffic < near and curve["points"][0]["regime"] == "launch":
        return Time(EXTRAPOLATED, on_line(0, min(floor, seconds), near, seconds, traffic), share)
    return None


def at_mix(times: list[Time], share: float) -> tuple[tuple[int, int], float] | None:
    """How sure the mix and the size are, and the seconds."""
    nearest = sorted(sorted(times), key=lambda time: abs(time.written_share - share))
    if not nearest:
        return None
    first = nearest[0]
    if abs(first.written_share - share) <= SAME_MIX:
        return (MEASURED, first.basis), first.seconds
    beyond = [t for t in nearest if (t.written_share < share) != (first.written_share < share)]
    if not beyond:
        is_near = abs(first.written_share - share) <= NEAR_MIX
        return ((EXTRAPOLATED, first.basis), first.seconds) if is_near else None
    other = beyond[0]
    seconds = on_line(first.written_share, first.seconds, other.written_share, other.seconds, share)
    return (INTERPOLATED, max(first.basis, other.basis)), seconds


def limit_seconds(
    limits: Json,
    bytes_read: int,
    bytes_written: int,
    timed_with: str | None = None,
    flops: float = 0,
    unit: str = "fp32-vector",
) -> float:
    """The least time for one call. LookupError if the file has no rows or no roof for it."""
    if limits["limits_version"] != 1:
        raise ValueError(f"limits_version is {limits['limits_version']}, and this reads 1")
    traffic, large = bytes_read + bytes_written, limits["large_traffic_bytes"]
    if min(bytes_read, bytes_written) < 0 or traffic == 0:
        raise ValueError("a kernel must read or write something")
    protocol, launch = TIMINGS[timed_with]
    # Far past the cache, a loop over one buffer and a loop over many are the same measurement.
    protocols = [protocol, "stream"] if protocol == "hot" and traffic >= large else [protocol]
    found = []
    for each in protocols:
        curves = [c for c in limits["curves"] if (c["protocol"], c["launch"]) == (each, launch)]
        times = [time for curve in curves if (time := at_size(limits, curve, traffic))]
        if limit := at_mix(times, bytes_written / traffic):
            found.append(limit)
    if not found:
        raise LookupError(f"no `{protocol}` rows with {launch} launches reach that size and mix")
    _, seconds = min(found, key=lambda limit: limit[0])
    if timed_with == "ncu":  # It leaves out part of a launch's cost.
        seconds = max(0.0, seconds - empty_launch(limits, protocol, launch))
    if flops <= 0:
        return seconds
    roofs: dict[str, float] = {r["unit"]: r["tflop_per_s"] for r in limits["compute_roofs"]}
    if unit.lower() not in roofs:
        raise LookupError(f"no roof for {unit}; the file has: {', '.join(roofs) or 'none'}")
    return max(seconds, flops / roofs[unit.lower()] / 1e12)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the least seconds that a call can take.")
    parser.add_argument("limits", type=Path)
    parser.add_argument("bytes_read", type=int)
    parser.add_argument("bytes_written", type=int)
    parser.add_argument("--timed-with", choices=[way for way in TIMINGS if way])
    parser.add_argument("--flops", type=float, default=0)
    parser.add_argument("--unit", default="fp32-vector")
    kernel = vars(parser.parse_args())
    try:
        limits = json.loads(kernel.pop("limits").read_bytes())
        print(limit_seconds(limits, **kernel))
    except (KeyError, TypeError):
        sys.exit("that is not a file from `bwpeak roofline --format limits`")
    except (OSError, ValueError, LookupError) as error:
        sys.exit(str(error))
    for warning in filter(None, [limits["caveat"], *limits["notes"]]):
        print(f"warning: {warning}", file=sys.stderr)


if __name__ == "__main__":
    main()
