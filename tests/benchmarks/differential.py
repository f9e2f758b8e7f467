"""Compares gradcli with the real libraries: python tests/benchmarks/differential.py FIRST END

It runs the seeds from FIRST up to END, prints each fault and the totals, and exits 1 on a fault.
"""

import argparse
import re
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.differential.compare import (
    dialect_of,
    try_seed,
    write_program,
    write_program_with_blocks,
)
from support.differential.dialects import DIALECTS
from support.differential.spellings import paths_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--dialect", choices=DIALECTS, help="write every program for this one")
    parser.add_argument("--refusals", type=int, default=10, help="how many reasons to list")
    parser.add_argument("--blocks", action="store_true", help="write loops and branches")
    options = parser.parse_args()

    write = write_program_with_blocks if options.blocks else write_program
    totals = {name: Counter() for name in DIALECTS}
    reasons, agreed = Counter(), set()
    for seed in range(options.first, options.end):
        dialect = options.dialect or dialect_of(seed)
        outcome = try_seed(seed, dialect, write)
        totals[dialect][outcome.kind] += 1
        if outcome.kind == "fault":
            print(f"--- seed {seed}, {dialect}\n{outcome.text}\n=> {outcome.detail}", flush=True)
        elif outcome.kind == "refused":
            reasons[re.sub(r"\d+", "", outcome.detail)[:100]] += 1
        elif outcome.kind == "same":
            agreed |= outcome.paths

    print("\nThe commonest refusals:")
    for reason, count in reasons.most_common(options.refusals):
        print(f"{count:6}  {reason}")
    tried = {path for name in totals if totals[name] for path in paths_of(DIALECTS[name])}
    print(f"\n{len(agreed)} of {len(tried)} spellings were in a program that agreed.")
    print("The others:", *sorted(tried - agreed)[:40])
    totals["all"] = sum(totals.values(), Counter())
    for name, counts in totals.items():
        if counts:
            kinds = ", ".join(f"{counts[k]} {k}" for k in ("same", "refused", "unsteady", "fault"))
            print(f"{name}: {kinds} ({counts['refused'] / counts.total():.1%} refused)")
    print(f"{time.process_time():.0f} s of CPU")
    return bool(totals["all"]["fault"])


if __name__ == "__main__":
    sys.exit(main())
