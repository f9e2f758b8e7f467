"""Values nested in dicts, lists and tuples, addressed by path."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gradcli.core.precisions import BFLOAT16
from gradcli.core.report import Array

Path = tuple[Any, ...]

_KEY = re.compile(r"""\.([^.\[\]]+)|\[(-?\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]""")


def children(tree: Any) -> list[tuple[Any, Any]] | None:
    """The keys and items of a container, or None for anything else."""
    if isinstance(tree, np.ndarray | float):  # the usual case, and far quicker to tell
        return None
    if isinstance(tree, Mapping):
        return list(tree.items())
    return list(enumerate(tree)) if isinstance(tree, list | tuple) else None


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    items = children(tree)
    if items is None:
        yield path, tree
    for key, item in items or ():
        yield from leaves(item, (*path, key))


def map_leaves(change: Callable[[Path, Any], Any], tree: Any, path: Path = ()) -> Any:
    items = children(tree)
    if items is None:
        return change(path, tree)
    changed = {key: map_leaves(change, item, (*path, key)) for key, item in items}
    return _rebuilt(tree, changed)


def _rebuilt(tree: Any, changed: dict[Any, Any]) -> Any:
    """A container of the same type with other items."""
    if isinstance(tree, dict) and type(tree) is not dict:
        rebuilt = copy.copy(tree)
        rebuilt.update(changed)
        return rebuilt
    if isinstance(tree, Mapping):
        return changed
    return getattr(type(tree), "_make", type(tree))(changed.values())


def copied(tree: Any) -> Any:
    """A copy that shares no container or array with the original, and has the same strides."""
    return map_leaves(
        lambda _, leaf: laid_out_like(leaf, leaf) if isinstance(leaf, np.ndarray) else leaf, tree
    )


def laid_out_like(model: Array, values: Array) -> Array:
    """A copy of `values` whose entries lie in memory as those of `model` do."""
    if model.flags.c_contiguous or model.shape != values.shape:
        return values.copy()
    if model.flags.f_contiguous or _overlaps(model):
        dense = np.empty_like(model, values.dtype)
        dense[...] = values
        return dense
    steps = [stride // model.itemsize for stride in model.strides]
    reaches = [step * (size - 1) for step, size in zip(steps, model.shape, strict=True)]
    memory = np.zeros(sum(map(abs, reaches)) + 1, values.dtype)
    start = -sum(reach for reach in reaches if reach < 0)
    strides = [step * values.itemsize for step in steps]
    spread: Array = np.ndarray(model.shape, values.dtype, memory, start * values.itemsize, strides)
    spread[...] = values
    return spread


def _overlaps(array: Array) -> bool:
    """Whether entries may share memory, as broadcast ones do, and so cannot move one by one."""
    extent = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < extent:
            return True
        extent += stride * (size - 1)
    return False


def item_at(tree: Any, path: Path) -> Any:
    for key in path:
        tree = tree[key]
    return tree


def is_within(path: Path, places: Iterable[Path]) -> bool:
    return any(path[: len(place)] == place for place in places)


def path_name(path: Path) -> str:
    """Such as `x`, `params.W1` or `layers[0].b`."""
    parts = (f".{key}" if isinstance(key, str) else f"[{key}]" for key in path[1:])
    return str(path[0]) + "".join(parts)


def path_of(name: str) -> Path:
    """The reverse of `path_name`. A key may also be written as in `params["fc.weight"]`."""
    parts = re.fullmatch(rf"([^.\[]+)((?:{_KEY.pattern})*)", name)
    if not parts:
        return (name,)
    keys = _KEY.findall(parts[2])
    return (parts[1], *(int(key[1]) if key[1] else "".join(key) for key in keys))


def exact_name(path: Path) -> str:
    """As `path_name`, but a key such as "fc.weight" cannot be taken for two."""
    name = str(path[0])
    for key in path[1:]:
        name += f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]"
    return name


def kind(leaf: Any) -> str:
    """NumPy's letter for a number or array (f, i, b, c), and O for anything else."""
    if type(leaf) is int:  # of any size
        return "i"
    if isinstance(leaf, bool | int | float | complex | np.ndarray | np.generic):
        return np.asarray(leaf).dtype.kind.replace("u", "i")
    return "O"


def plain(leaf: Any) -> Any:
    """A PyTorch or JAX array as a NumPy one, and anything else as it is."""
    is_bfloat16 = hasattr(leaf, "__dlpack__") and _is_bfloat16(leaf)
    if hasattr(leaf, "detach"):
        tensor = leaf.detach().cpu()
        return tensor.float().numpy().view(BFLOAT16) if is_bfloat16 else tensor.numpy()
    if is_bfloat16:
        return np.asarray(leaf).astype(BFLOAT16)
    is_foreign = hasattr(leaf, "__dlpack__") and not isinstance(leaf, np.ndarray | np.generic)
    return np.asarray(leaf) if is_foreign else leaf


def _is_bfloat16(array: Any) -> bool:
    # Printing a dtype is slow, and few are of two bytes.
    return array.dtype.itemsize == 2 and str(array.dtype).endswith("bfloat16")


def stacked(tree: Any) -> Array | None:
    """Lists or tuples of numbers, or of arrays of one shape, as one array if they form one."""
    try:
        array = np.array(map_leaves(lambda _, leaf: plain(leaf), tree))
    except ValueError:
        return None
    return array if array.size and kind(array) in "fi" else None


def rectangular(tree: Any) -> Array | None:
    """The same for plain numbers alone: a list of arrays is several inputs."""
    is_plain = all(kind(leaf) in "fi" and not np.ndim(leaf) for _, leaf in leaves(tree))
    return stacked(tree) if is_plain else None


def with_arrays(tree: Any) -> Any:
    """An argument whose lists of numbers are arrays. Tuples stay: they hold shapes and axes."""
    array = rectangular(tree) if isinstance(tree, list) else None
    if array is not None:
        return array
    if isinstance(tree, Mapping | list):
        return _rebuilt(tree, {key: with_arrays(item) for key, item in children(tree) or ()})
    return map_leaves(lambda _, leaf: plain(leaf), tree)
