"""The shapes that a function's annotations and docstring give its arguments."""

import inspect
import re
from collections.abc import Mapping
from itertools import chain, count

from gradcli.adapters.targets import Target
from gradcli.core.report import Shape

Axes = list[str]  # each as it is written: "N", "3" or "4H"

# No two axes are alike, so that a transpose shows. The search keeps 5 for axes of its own.
_LENGTHS = (4, 3, 6, 7, 2, 8, 9)
_LONGEST = 64  # a documented 784 is the author's data set, and the search finds something smaller
_AXIS = re.compile(r"(\d*)\s*\*?\s*([A-Za-z][\w' ]*)?")
_TUPLE = re.compile(r"(?<![\w\]])[(\[]([^()\[\]]*,[^()\[\]]*)[)\]]|shape\W{1,3}\((\w+)\)")
_PRODUCT = re.compile(r"\b((?:[A-Za-z]|\d+)(?: ?[x×] ?(?:[A-Za-z]|\d+))+)\b")
_QUOTED = re.compile(r"""\[.*["']([\w ,]+)["']""")
_RESULTS = re.compile(r"^\W*(returns?|outputs?)\b", re.IGNORECASE | re.MULTILINE)


def documented_shapes(target: Target, known: Mapping[str, Shape]) -> dict[str, Shape]:
    """A letter has one length throughout, which a `known` shape may settle."""
    written = _in_docstring(target) | _in_annotations(target)
    lengths: dict[str, int] = {}
    for name, axes in written.items():
        if name in known and len(known[name]) == len(axes):
            lengths |= dict(zip(axes, known[name], strict=True))
    unused = (n for n in chain(_LENGTHS, count(10)) if n not in lengths.values())

    def length(axis: str) -> int:
        match = _AXIS.fullmatch(axis)
        assert match
        factor, letter = match.groups()
        if letter and letter not in lengths:
            lengths[letter] = next(unused)
        return int(factor or 1) * lengths.get(letter, 1)

    shapes = {name: tuple(map(length, axes)) for name, axes in written.items()}
    return {name: shape for name, shape in shapes.items() if max(shape, default=0) <= _LONGEST}


def _in_annotations(target: Target) -> dict[str, Axes]:
    """As in `Float[Array, "n d"]`, `Annotated[np.ndarray, "N, D"]`, `"(N, D)"` and `float`."""
    found: dict[str, Axes] = {}
    for parameter in target.parameters:
        annotation = parameter.annotation
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        if text == "float":
            found[parameter.name] = []
        elif quoted := _QUOTED.search(text):
            found[parameter.name] = quoted[1].replace(",", " ").split()
        elif isinstance(annotation, str) and "[" not in text and (axes := _axes_in(text)):
            found[parameter.name] = axes
    return {name: axes for name, axes in found.items() if all(map(_AXIS.fullmatch, axes))}


def _in_docstring(target: Target) -> dict[str, Axes]:
    """The first shape after an argument's name, and before the next argument's."""
    text = inspect.getdoc(target.forward) or ""
    if results := _RESULTS.search(text, pos=text.find("\n") + 1 or len(text)):
        text = text[: results.start()]
    names = "|".join(re.escape(parameter.name) for parameter in target.parameters)
    mention = rf"\b({names})\b`*(?= *(?::|--? |\(|has\b|is\b|of shape\b))"
    parts = re.split(mention, text)
    found: dict[str, Axes] = {}
    for name, description in zip(parts[1::2], parts[2::2], strict=True):
        if axes := _axes_in(description):
            found.setdefault(name, axes)
    return found


def _axes_in(text: str) -> Axes:
    for match in _TUPLE.finditer(text):
        axes = [axis.strip() for axis in (match[1] or match[2]).split(",") if axis.strip()]
        if "optional" not in axes:
            return axes if all(map(_AXIS.fullmatch, axes)) else []
    product = _PRODUCT.search(text)
    if not product or (product[1].isalpha() and product[1].islower()):  # a word, such as "exp"
        return []
    return re.findall(r"\d+|[^x× ]", product[1])
