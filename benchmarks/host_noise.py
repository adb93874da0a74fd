"""How often the gate is right about a built-in test that the host limits.

    python benchmarks/host_noise.py TRACE [--runs 1000]

TRACE has a line per process and `work`, with the `seconds` of single calls, and the
`reference_seconds` of a fixed loop in the interpreter. Each trial draws five processes for the
baseline, and as many as the gate asks for. Drift multiplies all times of the gated run, by a factor
between 1 / 1.3 and 1.3. A process repeats the one before it half of the time.
"""

import argparse
import functools
import json
import random
import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pytest_tops.gate.judge import judge, next_round
from pytest_tops.results.measurement import Measurement, Workload
from pytest_tops.results.metrics import with_metrics
from pytest_tops.results.run import Entry, Round, Target
from pytest_tops.results.timing import Samples, Timing

TEST = "builtin::test_host_memory[cpu-read-pinned]"
DRIFTS = [1.3 ** (step / 5) for step in range(-5, 6)]
FAULTS = (1, 1.5, 2, 3, 10)


@functools.lru_cache(maxsize=None)
def taken(seconds, scale):
    samples = Samples(tuple(scale * each for each in seconds))
    return Round(with_metrics(Measurement(samples, Workload("host"), Timing.of(samples, "host"))))


def entry(rounds):
    one = Entry(Target("h200"), TEST, TEST, "h200", {}, rounds[0].measurement, test_tolerance=0.3)
    return replace(one, rounds=tuple(rounds))


def trial(processes, fault, saved_rounds, generator):
    """Returns whether the verdict is red, and the number of fresh rounds."""
    old = entry([taken(each, 1) for each in generator.choices(processes, k=saved_rounds)])
    scale, process, rounds = fault * generator.choice(DRIFTS), generator.choice(processes), []
    while True:
        rounds.append(taken(process, scale))
        verdict = judge(entry(rounds), old)
        if not next_round(entry(rounds), old, verdict):
            return verdict.failed, len(rounds) - 1
        process = generator.choice([process, generator.choice(processes)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    arguments, sources = parser.parse_args(), defaultdict(list)
    for line in map(json.loads, arguments.trace.read_text().splitlines()):
        sources[line["work"]].append(tuple(line["seconds"]))
        sources["interpreter"].append(tuple(line["reference_seconds"]))
    print("red verdicts (and mean fresh rounds), for a time multiplied by", *FAULTS)
    for name, processes in sources.items():
        for saved_rounds in (1, 5):
            cells = []
            for fault in FAULTS:
                generator = random.Random(0)
                found = [
                    trial(processes, fault, saved_rounds, generator) for _ in range(arguments.runs)
                ]
                red, rounds = map(statistics.fmean, zip(*found))
                cells.append(f"{red:6.1%} ({rounds:.1f})")
            print(f"{name:18} {saved_rounds} saved", *cells, flush=True)


if __name__ == "__main__":
    main()
