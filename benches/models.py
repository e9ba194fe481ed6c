"""Ranks a step of six models, follows one finding's advice in each, and times what that saves.

    python3 benches/models.py --traces traces

A row passes if 95% of the GPU's time was judged, the finding is among the first three, and the
saving is real and no larger than promised. Steps are timed with no profiler. The models are built
from their configurations with random weights, each in a process of its own.

Needs the bwpeak package, PyTorch, transformers, torch-geometric and an NVIDIA GPU with 60 GiB free.
"""

import argparse
import math
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

import bwpeak

LEAST_JUDGED, LATEST_PLACE, SAMPLES = 0.95, 3, 15
# How often the models wait for each other, and how long for one that was killed.
MEETINGS, PATIENCE_SECONDS = 4, 300
GPU = torch.device("cuda")
Work = Callable[[], object]


@dataclass
class Case:
    step: Work
    advice: str
    """Words from the advice of the finding that ought to be among the first."""
    fixed: Work
    """The step with that advice applied."""


def training(loss: Callable[[], Tensor], optimizer: torch.optim.Optimizer) -> Work:
    def step() -> None:
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def mixtral() -> Case:
    """Trains a mixture of eight experts in bf16, with the default AdamW."""
    from transformers import AutoModelForCausalLM, MixtralConfig

    config = MixtralConfig(
        hidden_size=2048, intermediate_size=4096, num_hidden_layers=4, num_attention_heads=16
    )
    with GPU:
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        tokens = torch.randint(config.vocab_size, (8, 1024))

    def step(fused: bool | None) -> Work:
        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=fused)
        return training(lambda: model(tokens, labels=tokens, use_cache=False).loss, optimizer)

    return Case(step(None), "fused=True", step(True))


def vit() -> Case:
    """Trains ViT-B/16 in fp32."""
    from transformers import ViTConfig, ViTForImageClassification

    with GPU:
        model = ViTForImageClassification(ViTConfig(num_labels=1000))
        images, labels = torch.randn(32, 3, 224, 224), torch.randint(1000, (32,))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)
    step = training(lambda: model(images, labels=labels).loss, optimizer)

    def with_tf32() -> None:
        torch.set_float32_matmul_precision("high")
        step()
        torch.set_float32_matmul_precision("highest")

    return Case(step, "set_float32_matmul_precision", with_tf32)


def convnext() -> Case:
    """Classifies a batch of four images with ConvNeXt-T in bf16."""
    from transformers import ConvNextConfig, ConvNextForImageClassification

    with GPU:
        model = ConvNextForImageClassification(ConvNextConfig()).bfloat16().eval()
        images = torch.randn(4, 3, 224, 224, dtype=torch.bfloat16)
    step: Work = torch.no_grad()(lambda: model(images))

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return Case(step, "CUDA graph", lambda: graph.replay())


def graphsage() -> Case:
    """Trains GraphSAGE on a random graph whose features come from the host at every step."""
    from torch_geometric.nn import GraphSAGE

    nodes, width, classes = 200_000, 256, 64
    features = torch.randn(nodes, width)
    with GPU:
        model = GraphSAGE(width, width, num_layers=3, out_channels=classes)
        edges, labels = torch.randint(nodes, (2, 5 * nodes)), torch.randint(classes, (nodes,))
    optimizer = torch.optim.Adam(model.parameters())

    def step(source: Tensor) -> Work:
        def loss() -> Tensor:
            uploaded = source.to(GPU, non_blocking=source.is_pinned())
            return functional.cross_entropy(model(uploaded, edges), labels)

        return training(loss, optimizer)

    return Case(step(features), "pin_memory=True", step(features.pin_memory()))


def gelu() -> Case:
    """Runs the MLP of GPT-2, whose activation is written out op by op."""

    def activation(x: Tensor) -> Tensor:
        return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x.pow(3))))

    with GPU:
        up, down = (nn.Linear(*sides).bfloat16() for sides in [(1600, 6400), (6400, 1600)])
        x = torch.randn(32768, 1600, dtype=torch.bfloat16)

    def step(function: Callable[[Tensor], Tensor]) -> Work:
        work: Work = torch.no_grad()(lambda: down(function(up(x))))
        return work

    return Case(step(activation), "Compile the function", step(torch.compile(activation)))


def layout() -> Case:
    """Turns a batch of feature maps from channels first to channels last."""
    maps = torch.randn(256, 192, 56, 56, device=GPU).permute(0, 2, 3, 1)
    return Case(maps.contiguous, "bwpeak.contiguous", lambda: bwpeak.contiguous(maps))


CASES = {case.__name__: case for case in (mixtral, vit, convnext, graphsage, gelu, layout)}


def quartiles(steps: list[Work]) -> list[list[float]]:
    """The steps take turns, so that a drift in the clocks or the host meets each of them."""

    def seconds(step: Work) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    rounds = [[seconds(step) for step in steps] for _ in range(SAMPLES)]
    return [statistics.quantiles(own) for own in zip(*rounds, strict=True)]


def run_beside_the_others(name: str, traces: Path, ready: Barrier, turn: Lock) -> None:
    meetings = (ready.wait() for _ in range(MEETINGS))
    try:
        run(name, traces, meetings, turn)
    finally:
        # One that fails still comes to each, so that the others go on.
        list(meetings)


def run(name: str, traces: Path, meetings: Iterator[int], turn: Lock) -> None:
    """All models warm up together, and then each has the GPU and the host to itself."""
    case = CASES[name]()
    for step in 3 * [case.step, case.fixed]:
        step()
    torch.cuda.synchronize()
    next(meetings)
    trace = traces / f"{name}.json.gz"
    with turn:
        (low, before, _), (_, after, high) = quartiles([case.step, case.fixed])
    # Once started, the profiler slows launches for good, so it comes last. Its first start is slow.
    next(meetings)
    with torch.profiler.profile():
        pass
    next(meetings)
    with turn, bwpeak.profile(trace=trace, quiet=True) as profile:
        case.step()
    next(meetings)
    ranking = profile.ranking
    (traces / f"{name}.txt").write_text(f"{ranking}\n")
    places = [place for place, one in enumerate(ranking.findings, 1) if case.advice in one.advice]
    if not places:
        sys.exit(f"{name}: no finding's advice has {case.advice!r}")
    findings = [ranking.findings[place - 1] for place in places]
    promised = sum(one.gain_seconds + one.idle_gain_seconds for one in findings)

    judged = ranking.judged_seconds / ranking.seconds
    checks = {
        "too little judged": judged >= LEAST_JUDGED,
        "ranked too low": places[0] <= LATEST_PLACE,
        "no real saving": high < low,
        "more than promised": before - after <= promised,
    }
    failed = ", ".join(words for words, holds in checks.items() if not holds)
    times = [f"{1e3 * seconds:.2f}" for seconds in (before, after, promised, before - after)]
    cells = [name, f"{judged:.1%}", f"{places[0]}: {findings[0].kind}", case.advice, *times]
    # In one write, so that no other model's row comes before the end of the line.
    print(f"| {' | '.join(cells)} | {failed or 'passes'} |\n", end="", flush=True)
    sys.exit(bool(failed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--traces", type=Path, help="a folder to keep the traces and rankings in")
    args = parser.parse_args()
    print("| Model | Judged | Finding | Advice | Before, ms | After | Promised | Saved | Result |")
    print("|---|--:|---|---|--:|--:|--:|--:|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        traces = args.traces or Path(scratch)
        traces.mkdir(parents=True, exist_ok=True)
        # This process has not touched the GPU, so its copies may.
        fork = multiprocessing.get_context("fork")
        shared = (traces, fork.Barrier(len(args.only), timeout=PATIENCE_SECONDS), fork.Lock())
        workers = [
            fork.Process(target=run_beside_the_others, args=(name, *shared)) for name in args.only
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main()
