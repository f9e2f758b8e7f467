"""Arrays in JSON as exports write them, with gaps or with numbers in quotes."""

import json
from typing import Any

import numpy as np

from gradcli.core.data.cells import is_missing, number
from gradcli.core.errors import GradError


def as_numbers(name: str, value: Any, path: str) -> Any:
    """One array for numbers in quotes, an error for an array with a gap, or else the value."""
    if not isinstance(value, list):
        return value
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biu" or (array.dtype.kind == "f" and not np.isnan(array).any()):
            return value
        entries = np.array(value, object)
    except ValueError:  # rows of several lengths
        return value
    texts = {at: json.dumps(entry).strip('"') for at, entry in np.ndenumerate(entries)}
    gaps = [at for at, text in texts.items() if is_missing(text)]
    numbers = [number(text, ".") for text in texts.values() if "," not in text]
    found = sum(each is not None for each in numbers)
    if not found or found + len(gaps) < len(texts):
        return value
    if gaps:
        entry = "".join(f"[{position}]" for position in gaps[0])
        return GradError(f"{path}: {name}{entry} is {json.dumps(entries[gaps[0]])}, not a number")
    return np.reshape(np.array(numbers), entries.shape)
