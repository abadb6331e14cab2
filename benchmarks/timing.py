"""What the benchmarks share: interleaved timing and a Markdown table."""

import statistics
import time
from collections.abc import Callable, Sequence


def median_seconds(contenders: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Time the contenders in turn, after a warm-up, so that they share the machine's moods."""
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for contender, times in zip(contenders, samples, strict=True):
            start = time.perf_counter()
            contender()
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in samples]


def print_comparison(peer: str, rows: Sequence[tuple[str, float, float]]) -> None:
    """Print (case, our seconds, the peer's seconds) rows, and the geometric mean of their ratios."""
    print(f"| Case | mammo, ms | {peer}, ms | Ratio |\n| --- | --- | --- | --- |")
    for case, ours, theirs in rows:
        print(f"| {case} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.1f}× |")
    print(f"| Geometric mean | | | {statistics.geometric_mean(t / o for _, o, t in rows):.1f}× |\n")
