"""Runs many seeded random programs: python tests/benchmarks/fuzz.py KIND COUNT [FIRST_SEED]"""

import faulthandler
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.array_programs import try_array_program
from support.matrix_programs import try_array_matrices, try_scalar_hessian
from support.scalar_programs import try_scalar_program
from support.text_mutations import try_mutated_text

KINDS = {
    "scalar": try_scalar_program,
    "array": try_array_program,
    "text": try_mutated_text,
    "scalar-hessian": try_scalar_hessian,
    "array-matrices": try_array_matrices,
}
HANG_SECONDS = 120


def main(kind, count, first="0"):
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", module="gradcli")
    statuses, faults, slowest = Counter(), 0, (0.0, None)
    for seed in range(int(first), int(first) + int(count)):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        start = time.process_time()
        try:
            statuses.update(KINDS[kind](Random(seed)))
        except Exception as error:
            faults += 1
            frame = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
            print(f"seed {seed}, {Path(frame.filename).name}:{frame.lineno}: {error!r}", flush=True)
        slowest = max(slowest, (time.process_time() - start, seed))
    print(f"{count} {kind} programs, {faults} faults; {dict(statuses.most_common())}")
    print(f"slowest: seed {slowest[1]}, {slowest[0]:.1f} s")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
