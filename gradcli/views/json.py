"""Reports as strict JSON: numbers that are not finite become null."""

import json
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gradcli.core.errors import GradError

if TYPE_CHECKING:
    from gradcli.core.report import GradientCheck

SCHEMA = 1


def plain(value: Any) -> Any:
    """A number or an array as lists and floats."""
    if value is None or isinstance(value, float):
        return value if value is not None and math.isfinite(value) else None
    import numpy as np

    array = np.asarray(value)
    array = array.astype(float) if array.dtype.kind != "i" else array
    finite = np.isfinite(array)
    return (array if finite.all() else np.where(finite, array, np.array(None))).tolist()


def dumps(report: Mapping[str, Any]) -> str:
    return json.dumps(report, allow_nan=False)


def checks_json(checks: Mapping[str, "GradientCheck"]) -> dict[str, Any]:
    return {
        name: {
            "status": check.status,
            "backprop": plain(check.backprop),
            "symbolic": plain(check.symbolic),
            "numeric": plain(check.numeric),
            "error": plain(check.error),
            "method": check.method,
            "note": check.note,
        }
        for name, check in checks.items()
    }


def error_json(error: GradError) -> str:
    line, column = error.place or (None, None)
    message = f"{error.origin}: {error.message}" if error.origin else error.message
    return dumps(
        {"schema": SCHEMA, "status": "error", "message": message, "line": line, "column": column}
    )
