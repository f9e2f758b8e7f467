"""Find the code that `file.py:name` or `package.module:name` refers to. This imports it."""

import importlib
import re
import sys
import types
import zlib
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial, reduce
from itertools import takewhile
from pathlib import Path
from typing import Any

from gradcli.adapters.conventions import is_object, target_for
from gradcli.adapters.conventions.records import Named
from gradcli.adapters.notebooks import broken_definitions, run_notebook
from gradcli.adapters.seeding import with_fixed_draws
from gradcli.adapters.targets import Target, user_code
from gradcli.core.errors import GradError


def load_target(
    spec: str,
    grad_name: str | None = None,
    backward_name: str | None = None,
    values: Mapping[str, Any] | None = None,
    *,
    shapes: Mapping[str, tuple[int, ...]] | None = None,
    order: int | None = None,
    **companions: str | None,
) -> Target:
    """Import a target and tell its convention. Raises `GradError` if that cannot be done.

    A class's constructor takes the `values` that it names; `Request` passes over those.
    `companions` name further functions, by their field of `Named`.
    """
    where, _, name = spec.rpartition(":")
    if not where or not name:
        raise GradError(f"{spec} names no function; write file.py:name or package.module:name")
    if grad_name and backward_name:
        raise GradError("give --grad or --backward, not both")
    module = load_module(where)
    found = _look_up(module, name, where)
    partner = "backward".join(name.rsplit("forward", 1))
    is_paired = partner != name and (name.endswith("forward") or hasattr(module, partner))
    if is_paired and not grad_name and not is_object(found):
        backward_name = backward_name or partner
    grad = _look_up(module, grad_name, where) if grad_name else None
    backward = _look_up(module, backward_name, where) if backward_name else None
    others = {field: _look_up(module, text, where) for field, text in companions.items() if text}
    named = Named(found, grad, backward, values or {}, order=order or 1, **others)
    target = target_for(named._replace(owner=_owner(module, name), shapes=shapes or {}))
    return replace(target, name=spec)


def _owner(module: types.ModuleType, name: str) -> Any:
    """The class or object of which `name` is a method."""
    owner = reduce(getattr, name.split(".")[:-1], module)
    return None if isinstance(owner, types.ModuleType) else owner


def load_function(spec: str) -> Any:
    """What `file.py:name` names, whatever its convention."""
    where, _, name = spec.rpartition(":")
    return _look_up(load_module(where), name, where)


def load_module(where: str) -> types.ModuleType:
    """A file, a notebook or a dotted name."""
    if not where.endswith((".py", ".ipynb")):
        _search_in(Path.cwd())
        with user_code(f"importing {where}"):
            return importlib.import_module(where)
    path = Path(where).resolve()
    if not path.is_file():
        raise GradError(f"there is no file {where}")
    root = _package_root(path)
    _search_in(root)
    _search_in(path.parent)
    # Named by its path, so that two files called layers.py do not meet.
    module = types.ModuleType(f"{path.stem}_{zlib.crc32(bytes(path)):x}")
    module.__file__ = str(path)
    module.__package__ = ".".join(path.parent.relative_to(root).parts)
    sys.modules[module.__name__] = module
    if path.suffix == ".ipynb":
        run_notebook(path, where, module)
        return module
    with user_code(f"importing {where}"):
        # Compiled afresh: cached bytecode can miss an edit made within the same second.
        code = compile(path.read_bytes(), str(path), "exec")
        with_fixed_draws(None, partial(exec, code, vars(module)))
    return module


def _package_root(path: Path) -> Path:
    """The folder above the file's package: as far up as `__init__.py` or `from ..` reaches."""
    dots = re.findall(rb"^[ \t]*from +(\.+)[\w. ]*import\b", path.read_bytes(), re.MULTILINE)
    folders = list(path.parents)
    depth = min(max(map(len, dots), default=0), len(folders) - 1)
    # A subfolder with no __init__.py is still part of the package around it.
    named = takewhile(lambda folder: folder.name.isidentifier(), folders)
    inside = (at for at, folder in enumerate(named) if (folder / "__init__.py").exists())
    depth = max(depth, next(inside, 0))
    return next(folder for folder in folders[depth:] if not (folder / "__init__.py").exists())


def _search_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _look_up(module: types.ModuleType, name: str, where: str) -> Any:
    if ":" in name:
        where, _, name = name.rpartition(":")
        module = load_module(where)
    if reason := broken_definitions(module).get(name.partition(".")[0]):
        raise GradError(f"{where} has no {name}, since {reason}")
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            close = get_close_matches(part, dir(found), n=1)
            raise GradError(
                f"{where} has no {name}" + (f"; did you mean {close[0]}?" if close else "")
            )
        found = getattr(found, part)
    if not callable(found) and not hasattr(found, "forward"):
        raise GradError(f"{name} in {where} is {type(found).__name__}, not a function or class")
    return found
