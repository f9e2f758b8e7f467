"""A diagnosis that may come to nothing."""

import logging
from collections.abc import Callable

import numpy as np

from gradcli.diagnose.blame import Diagnosis
from gradcli.diagnose.tape import TooLong

_log = logging.getLogger("gradcli")


def attempt(diagnose: Callable[[], Diagnosis]) -> Diagnosis:
    """The verdict stands whether or not its cause can be found."""
    try:
        with np.errstate(all="ignore"):
            return diagnose()
    except (Exception, TooLong):
        _log.debug("no diagnosis", exc_info=True)
        return Diagnosis()
