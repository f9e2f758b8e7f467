"""What a function's text refers to, and so which library it is written for."""

import inspect
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

_LIBRARIES = {"torch": "torch", "jax": "jax", "jaxlib": "jax"}
_BRIDGES = {"from_numpy", "numpy"}  # code that converts for itself takes NumPy's arrays


def has_base(code: Any, module: str, name: str) -> bool:
    """Whether it is that class or one of its objects, told without importing the library."""
    bases = (code if inspect.isclass(code) else type(code)).__mro__
    return any(base.__module__.startswith(module) and base.__name__ == name for base in bases)


def is_torch_function(code: Any) -> bool:
    return inspect.isclass(code) and has_base(code, "torch.autograd.function", "Function")


def is_jax_rule(code: Any) -> bool:
    return has_base(code, "jax.", "custom_vjp") or has_base(code, "jax.", "custom_jvp")


def is_custom_op(code: Any) -> bool:
    return has_base(code, "torch.", "CustomOpDef")


def wrappers(function: Any) -> list[Any]:
    """The function, and those that it wraps."""
    found: list[Any] = []
    innermost = inspect.unwrap(function, stop=found.append)
    return [*found, innermost]


def _words(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(word for each in inner for word in _words(each))]


def words_of(function: Any) -> list[str]:
    """The global names and attributes in its text."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return _words(code) if isinstance(code, CodeType) else []


def _package(value: Any) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return str(name or type(value).__module__).partition(".")[0]


def _referents(value: Any) -> Iterator[Any]:
    if inspect.ismethod(value):
        yield from (value.__func__, value.__self__)
    elif inspect.isfunction(value) and _package(value) not in {*_LIBRARIES, "numpy", "scipy"}:
        yield from (value.__globals__[w] for w in words_of(value) if w in value.__globals__)
        yield from inspect.getclosurevars(value).nonlocals.values()
    elif inspect.isbuiltin(value):
        yield value.__self__
    elif has_base(value, "torch.nn", "Module") and not inspect.isclass(value):
        yield from (type(value).forward, *value.children())
    if not inspect.ismodule(value) and hasattr(value, "__wrapped__"):
        yield value.__wrapped__


def reached(function: Any) -> list[Any]:
    """All that it names, and that the user's functions among those name, nearest first."""
    found, seen = [function], {id(function)}
    for value in found:
        for other in _referents(value):
            if id(other) not in seen:
                seen.add(id(other))
                found.append(other)
    return found


def rules_of(function: Any) -> list[Any]:
    """The Functions, custom ops and JAX rules that it uses."""
    kinds = (is_torch_function, is_custom_op, is_jax_rule)
    return [value for value in reached(function) if any(is_it(value) for is_it in kinds)]


def library_of(function: Any) -> str:
    """Whose arrays it takes: "torch", "jax", or an empty string for NumPy's."""
    if not sys.modules.keys() & _LIBRARIES:
        return ""
    values = reached(function)
    packages = [_package(value) for value in values]
    packages += ["torch" for value in values if is_torch_function(value)]
    if not {*_LIBRARIES, "numpy", "scipy", "math"}.intersection(packages):
        # Methods and operators alone: go by the file's imports.
        names = getattr(inspect.unwrap(function), "__globals__", {})
        packages = [_package(value) for value in names.values()]
        if "numpy" in packages:
            return ""
    library = next((_LIBRARIES[each] for each in packages if each in _LIBRARIES), "")
    own = [value for value in values if inspect.isfunction(value)]
    converts = any(_BRIDGES.intersection(words_of(value)) for value in own)
    return "" if library == "torch" and converts and not rules_of(function) else library
