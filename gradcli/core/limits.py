"""The sizes past which input is refused."""

SOURCE_BYTES = 1_000_000
STAGES = 50_000
BRACKETS = 150
ARRAY_ENTRIES = 10**8
AXES = 32
SHOWN_ENTRIES = 10_000  # of a Jacobian or a Hessian in a report
HELD_ENTRIES = 4_000_000  # of one that is built in order to check its code
# Repeats of a subexpression add no stage, so the work of reading needs a bound of its own.
OPERATIONS = 2 * STAGES
UNROLLED_STAGES = 500_000  # in all the rounds of all loops, forward and backward
WRITTEN_ROUNDS = 20_000  # of a loop that is read round by round
