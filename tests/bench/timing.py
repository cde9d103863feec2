"""Timing and printing for the benchmarks."""

import gc
import time


def best_of(runs, work):
    """The shortest time in seconds that `work()` took, and its last result."""
    times = []
    for _ in range(runs):
        result = None
        gc.collect()
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def verdict(met):
    return "met" if met else "MISSED"


def print_table(title, header, rows):
    """Markdown, ready for docs/performance.md. Each row is printed as it comes."""
    print(f"{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
