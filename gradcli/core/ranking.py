"""Which of several results is the worst, and so the one to report."""

import math

from gradcli.core.report import BEST_TO_WORST, Status, Verdict


def badness(status: Status | Verdict, error: float = 0.0) -> tuple[int, float]:
    """A key for `max`: the status, and then the error, where there is one."""
    return BEST_TO_WORST.index(status), 0.0 if math.isnan(error) else error
