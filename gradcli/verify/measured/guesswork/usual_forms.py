"""The forms that an argument usually has, going by its name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from gradcli.core.report import Shape
from gradcli.verify.measured.guesswork.clues import Clues

EntryKind = Literal["real", "fraction", "index", "count", "one-hot", "signs"]

SIDE = 5  # of every axis, until the axes are told apart


@dataclass(frozen=True)
class ArrayForm:
    shape: Shape
    kind: EntryKind = "real"


Costs = Mapping[ArrayForm, float]  # 0 for the usual form, and 1 or more for a doubtful one

SCALAR, VECTOR, MATRIX, SEQUENCES, IMAGES = (ArrayForm((SIDE,) * rank) for rank in range(5))
ROW, COLUMN = ArrayForm((1, SIDE)), ArrayForm((SIDE, 1))
INDEX, INDICES, INDEX_TABLE = (ArrayForm((SIDE,) * rank, "index") for rank in range(3))
FRACTION, COUNT = ArrayForm((), "fraction"), ArrayForm((), "count")

_NAMES = {
    "setting": r"eps\w*|reg\w*|lam\w*|lmb?da|l[12]\w*|alpha|delta|tau|temp\w*|momentum|margin|lr"
    r"|\w*(decay|rate|slope|smoothing|threshold)|dt|C",
    "count": r"stride|pad(ding)?|axis|dim|order|degree|(n|num)_\w+|\w+_size|steps|n",
    "index": r"idx|ids?|index|indices|tokens|\w+_(ids?|idx)",
    "target": r"[yYtT]|(y|Y)_?(true|train|batch|onehot)|labels?|targets?",
    "bias": r"b(_?\w|_\w+|ias\w*)?|beta|gamma|g|gain|scale|shift",
    "weights": r"w\d*|weights?|theta|coef\w*|params",
    "matrix": r"[A-Z]\w*|w_?[a-z]{1,2}",
}
_PROBABILITY = r"p|q|probs?|probabilities|\w*pred\w*|y_?hat|AL"


def role_of(name: str) -> str:
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, name)), "data")


def is_probability(name: str, clues: Clues) -> bool:
    return clues.logarithms and clues.guards and bool(re.fullmatch(_PROBABILITY, name))


def usual_forms(role: str, roles: set[str], clues: Clues, is_layer: bool) -> Costs:
    """The forms for `role`, in a function whose arguments have `roles`."""
    has_weights = bool(roles & {"weights", "matrix"})
    if role == "data":
        prefers_vectors = clues.vectors or (
            "matrix" in roles and not is_layer and not clues.batches
        )
        batch, single = (0.4, 0.0) if prefers_vectors else (0.0, 0.4)
        return {
            MATRIX: batch,
            VECTOR: single,
            SEQUENCES: 0.6,
            IMAGES: 0.8,
            COLUMN: 0.9,
            SCALAR: 1.5,
        }
    if role == "matrix":
        return {MATRIX: 0, SEQUENCES: 0.6, IMAGES: 0.8, VECTOR: 1.5, SCALAR: 1.9}
    if role == "weights":
        matrix, vector = (0.0, 0.4) if is_layer else (0.3, 0.0)
        scalar = 1.5 if clues.products else 0.3
        return {
            MATRIX: matrix,
            VECTOR: vector,
            COLUMN: 1.5 if is_layer else 0.5,
            SEQUENCES: 0.7,
            IMAGES: 0.8,
            SCALAR: scalar,
        }
    if role == "bias":
        kept = 0.1 if clues.keeps_axes else 0.7
        scalar = 1.1 if is_layer and has_weights else 0.2 if has_weights else 0.5
        return {
            VECTOR: 0,
            ROW: kept,
            COLUMN: kept,
            SCALAR: scalar,
            MATRIX: 2.5 if has_weights else 0.3,
        }
    if role == "target":
        matrix, vector = (0.2, 0.0) if "weights" in roles else (0.0, 0.2)
        labels = {INDICES: 0.1, INDEX: 0.3, INDEX_TABLE: 1.0}
        return {
            MATRIX: matrix,
            VECTOR: vector,
            COLUMN: 0.5,
            ROW: 0.6 if has_weights else 2.5,
            SCALAR: 1.7,
        } | labels
    if role == "index":
        return {INDICES: 0, INDEX_TABLE: 0.2, INDEX: 0.4, VECTOR: 1}
    if role == "count":
        return {COUNT: 0, INDEX: 0.2, VECTOR: 1}
    return {FRACTION: 0, VECTOR: 0.5, MATRIX: 0.7}


# For one argument that is not what its name suggests.
UNUSUAL_FORMS: Costs = {SCALAR: 0.7, VECTOR: 0.7, MATRIX: 0.9, INDICES: 0.9, COUNT: 0.9}
