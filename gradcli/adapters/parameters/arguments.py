"""Which arguments the caller picked, and the types in which the code will take them."""

from collections.abc import Callable, Sequence

import numpy as np

from gradcli.adapters.conversions import as_real
from gradcli.adapters.targets import Arguments
from gradcli.core.errors import GradError
from gradcli.core.trees import Path, kind, leaves, map_leaves, path_name

Wrt = str | int | Sequence[str | int] | None
Trial = Callable[[Arguments], bool]  # whether both passes run


def wanted_paths(wrt: str | int | Sequence[str | int], arguments: Arguments) -> list[Path]:
    names = wrt.split(",") if isinstance(wrt, str) else wrt
    places = dict.fromkeys(p[:n] for p, _ in leaves(arguments) for n in range(1, len(p) + 1))
    wanted = []
    for name in [names] if isinstance(names, int) else names:
        if isinstance(name, int):
            found = [(key,) for key in arguments][name : name + 1]
        else:
            found = [path for path in places if path_name(path) == name.strip()]
            found = found or [path for path in places if path[-1] == name.strip()]
        if len(found) != 1:
            known = ", ".join(map(path_name, places))
            raise GradError(f"wrt: {name} is not one of the inputs, which are {known}")
        wanted += found
    return wanted


def promoted(paths: Sequence[Path], arguments: Arguments) -> Arguments:
    """The arguments, with these whole numbers made real."""
    real: Arguments = map_leaves(lambda p, leaf: as_real(leaf) if p in paths else leaf, arguments)
    return real


def with_tensors(given: Arguments, runs: Trial) -> Arguments:
    """For an engine: the arguments, with the fewest leading scalars as arrays that will run."""
    arguments = given
    for name, value in given.items():
        if kind(value) in "fi" and not np.ndim(value) and not runs(arguments):
            arguments = arguments | {name: np.asarray(as_real(value))}
    return arguments if runs(arguments) else given


def with_reals(arguments: Arguments, runs: Trial) -> Arguments:
    """The arguments, with whole numbers made real only if the code cannot run otherwise."""
    wholes = [path for path, leaf in leaves(arguments) if kind(leaf) == "i"]
    all_but_one = ([path for path in wholes if path != kept] for kept in wholes)
    for paths in ([], wholes, *all_but_one, *([path] for path in wholes)) if wholes else ():
        if runs(promoted(paths, arguments)):
            return promoted(paths, arguments)
    return arguments
