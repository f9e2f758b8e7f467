"""Closed forms beside the first-order identities of the Matrix Cookbook, sections 2.1 to 2.7.

python tests/benchmarks/cookbook.py

Each identity is put into the language, and both answers are evaluated by NumPy at other sizes than
those at which ours was found. Length is in characters, without spaces. Left out: identities that
need a symmetric matrix, the eigenvalues of a general one, Kronecker products or a sum over powers,
and those that differentiate a vector or a matrix.
"""

import re
from typing import NamedTuple

import numpy as np

import gradcli

# Capitals are n x n and small letters have n entries, unless an identity says otherwise.
TALL = {"X": "mn", "A": "mm"}
IDENTITIES = [
    ("2.1", "det(X)", "det(X)*inv(X).T"),
    ("2.1", "det(A @ X @ B)", "det(A @ X @ B)*inv(X).T"),
    ("2.1", "det(X.T @ A @ X)", "2*det(X.T @ A @ X)*inv(X).T"),
    (
        "2.1",
        "det(X.T @ A @ X)",
        "det(X.T @ A @ X)*(A @ X @ inv(X.T @ A @ X) + A.T @ X @ inv(X.T @ A.T @ X))",
        TALL,
    ),
    ("2.1", "log(det(X.T @ X))", "2*pinv(X).T", TALL),
    ("2.1", "log(abs(det(X)))", "inv(X).T"),
    ("2.1", "det(X @ X @ X)", "3*det(X @ X @ X)*inv(X).T"),
    ("2.2", "a @ inv(X) @ b", "-inv(X).T @ outer(a, b) @ inv(X).T"),
    ("2.2", "det(inv(X))", "-det(inv(X))*inv(X).T"),
    ("2.2", "trace(A @ inv(X) @ B)", "-(inv(X) @ B @ A @ inv(X)).T"),
    ("2.2", "trace(inv(X + A))", "-(inv(X + A) @ inv(X + A)).T"),
    ("2.4", "x @ a", "a"),
    ("2.4", "a @ X @ b", "outer(a, b)"),
    ("2.4", "a @ X.T @ b", "outer(b, a)"),
    ("2.4", "a @ X @ a", "outer(a, a)"),
    ("2.4", "X[0, 1]", "outer(eye(len(X))[0], eye(X.shape[1])[1])"),
    ("2.4", "sum(X.T @ X)", "2*outer(sum(X, axis=1), ones(X.shape[1]))"),
    ("2.4", "b @ X.T @ X @ c", "X @ (outer(b, c) + outer(c, b))"),
    (
        "2.4",
        "(B @ x + b) @ C @ (D @ x + d)",
        "B.T @ C @ (D @ x + d) + D.T @ C.T @ (B @ x + b)",
    ),
    ("2.4", "x @ B @ x", "(B + B.T) @ x"),
    ("2.4", "b @ X.T @ D @ X @ c", "D.T @ X @ outer(b, c) + D @ X @ outer(c, b)"),
    ("2.4", "(X @ b + c) @ D @ (X @ b + c)", "(D + D.T) @ outer(X @ b + c, b)"),
    ("2.4", "a @ X @ X @ b", "outer(a, b) @ X.T + X.T @ outer(a, b)"),
    ("2.4", "x @ A @ x + b @ x", "(A + A.T) @ x + b"),
    ("2.5", "trace(X)", "eye(len(X))"),
    ("2.5", "trace(X @ A)", "A.T"),
    ("2.5", "trace(A @ X @ B)", "A.T @ B.T"),
    ("2.5", "trace(A @ X.T @ B)", "B @ A"),
    ("2.5", "trace(X.T @ A)", "A"),
    ("2.5", "trace(A @ X.T)", "A"),
    ("2.5", "trace(X @ X)", "2*X.T"),
    ("2.5", "trace(X @ X @ B)", "(X @ B + B @ X).T"),
    ("2.5", "trace(X.T @ B @ X)", "B @ X + B.T @ X"),
    ("2.5", "trace(B @ X @ X.T)", "B @ X + B.T @ X"),
    ("2.5", "trace(X @ X.T @ B)", "B @ X + B.T @ X"),
    ("2.5", "trace(X @ B @ X.T)", "X @ B.T + X @ B"),
    ("2.5", "trace(B @ X.T @ X)", "X @ B.T + X @ B"),
    ("2.5", "trace(X.T @ X @ B)", "X @ B.T + X @ B"),
    ("2.5", "trace(A @ X @ B @ X)", "A.T @ X.T @ B.T + B.T @ X.T @ A.T"),
    ("2.5", "trace(X.T @ X)", "2*X"),
    ("2.5", "trace(B.T @ X.T @ C @ X @ B)", "C.T @ X @ B @ B.T + C @ X @ B @ B.T"),
    ("2.5", "trace(X.T @ B @ X @ C)", "B @ X @ C + B.T @ X @ C.T"),
    ("2.5", "trace(A @ X @ B @ X.T @ C)", "A.T @ C.T @ X @ B.T + C @ A @ X @ B"),
    (
        "2.5",
        "trace((A @ X @ B + C) @ (A @ X @ B + C).T)",
        "2*A.T @ (A @ X @ B + C) @ B.T",
    ),
    ("2.5", "trace(X)*trace(X)", "2*trace(X)*eye(len(X))"),
    ("2.5", "trace(X @ X @ X)", "3*(X @ X).T"),
    ("2.5", "trace(A @ X @ X @ X)", "(A @ X @ X + X @ A @ X + X @ X @ A).T"),
    (
        "2.5",
        "trace(B.T @ X.T @ C @ X @ X.T @ C @ X @ B)",
        "C @ X @ X.T @ C @ X @ B @ B.T + C.T @ X @ B @ B.T @ X.T @ C.T @ X"
        " + C @ X @ B @ B.T @ X.T @ C @ X + C.T @ X @ X.T @ C.T @ X @ B @ B.T",
    ),
    ("2.6", "norm(x - a)", "(x - a)/norm(x - a)"),
    ("2.6", "norm(x)**2", "2*x"),
    ("2.7", "norm(X, 'fro')**2", "2*X"),
]
NUMPY = {**vars(np), **vars(np.linalg), "trace": np.trace, "outer": np.outer}


class Outcome(NamedTuple):
    ours: str
    is_right: bool
    is_short: bool


def _point(source, axes, sizes):
    generator, point = np.random.default_rng(0), {}
    for name in sorted(set(re.findall(r"\b(?<!\.)[A-Za-z]\b", source))):
        letters = axes.get(name, "nn" if name.isupper() else "n")
        point[name] = generator.normal(size=[sizes[letter] for letter in letters])
    return point


def outcome(source, book, axes={}):  # noqa: B006
    point = _point(source, axes, {"m": 3, "n": 2})
    wanted = "X" if "X" in point else "x"
    ours = gradcli.differentiate(source, point, wrt=wanted).closed_forms.get(wanted, "")
    if not ours:
        return Outcome("", False, False)
    larger = NUMPY | _point(source, axes, {"m": 5, "n": 4})
    is_right = np.allclose(eval(ours, larger), eval(book, larger))
    return Outcome(ours, is_right, len(ours.replace(" ", "")) <= len(book.replace(" ", "")))


def main():
    outcomes = [outcome(*identity[1:]) for identity in IDENTITIES]
    for (section, source, book, *_), found in zip(IDENTITIES, outcomes, strict=True):
        remark = "WRONG" if not found.is_right else "" if found.is_short else f"longer than {book}"
        print(f"{section}  {source}  ->  {found.ours}  {remark}")
    right, short = sum(o.is_right for o in outcomes), sum(o.is_short for o in outcomes)
    print(f"{len(outcomes)} identities: {right} right, {short} no longer than the book's")


if __name__ == "__main__":
    main()
