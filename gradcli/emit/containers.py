"""Dicts and lists of inputs in emitted code, and their gradients in the same form."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gradcli.core.trees import Path, children, item_at, leaves, map_leaves
from gradcli.graph.nodes import Node, Program


class Containers:
    def __init__(self, program: Program) -> None:
        self._program, self._forms = program, program.forms
        inputs = set(program.inputs)
        self.paths: dict[Node, Path] = {}
        self.settings: dict[Path, Any] = {}  # which the code was written for
        for root, form in self._forms.items():
            for path, leaf in leaves(form, (root,)):
                if isinstance(leaf, Node) and leaf in inputs and leaf.name.startswith(root):
                    self.paths.setdefault(leaf, path)
                elif leaf is None or isinstance(leaf, str):
                    self.settings[path] = leaf
                elif isinstance(leaf, Node) and leaf not in inputs and not leaf.shape:
                    self.settings[path] = np.asarray(leaf.value).item()
        self.defaults = {path[0]: value for path, value in self.settings.items() if not path[1:]}

    def grouped(self, nodes: Sequence[Node]) -> list[Node | str]:
        """The nodes, with a container's name once in place of its entries."""
        return list(dict.fromkeys(self.paths[n][0] if n in self.paths else n for n in nodes))

    @property
    def parameters(self) -> list[Node | str]:
        """What the code takes, apart from the settings that have defaults."""
        others = (root for root in self._forms if root not in self.defaults)
        return list(dict.fromkeys([*self.grouped(self._program.inputs), *others]))

    def variables(self) -> dict[Node, str]:
        """For each entry, the shortest ending of its path that tells it from the other inputs."""
        endings = {node: list(_endings(path)) for node, path in self.paths.items()}
        for node, path in self.paths.items():
            if isinstance(path[-1], int) and (name := self._program.unpacked_as.get(node)):
                position = next(key for key in path if isinstance(key, int))
                endings[node][:0] = [name, f"{name}{position + 1}"]  # as rounds are counted
        counts = Counter(ending for own in endings.values() for ending in set(own))
        counts.update([*self._forms, *(node.name for node in self._program.inputs)])
        return {
            node: next((ending for ending in own if counts[ending] == 1), own[-1])
            for node, own in endings.items()
        }

    def objections(self) -> list[str]:
        """Conditions under which the source would compute something else than this code."""
        sizes = [
            f"len({subscripted(path)}) != {size}"
            for root, form in self._forms.items()
            for path, size in _sizes((root,), form)
        ]
        return sizes + [
            f"{subscripted(path)} {'is not' if value is None else '!='} {literal(value)}"
            for path, value in self.settings.items()
        ]

    def gradients(self, root: str, names: Mapping[Node, str]) -> list[str]:
        """The text of a container of gradients, in pieces between which a line may break."""
        return _pieces(self._forms[root], names)

    def packed(self, values: Sequence[Any]) -> list[Any]:
        """The code's arguments, from a value for each input."""
        of = dict(zip(self._program.inputs, values, strict=True))

        def entry(path: Path, leaf: Any) -> Any:
            return self.settings.get(path, of.get(leaf))

        return [
            of[each] if isinstance(each, Node) else map_leaves(entry, self._forms[each], (each,))
            for each in self.parameters
        ]

    def flattened(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`value_and_grad` with a value for each input, and a result for each wanted one."""
        if not self._forms:
            return function
        wanted = self._program.wrt
        order = {each: at for at, each in enumerate(self.grouped(wanted), 1)}
        paths = [self.paths.get(node, (node,)) for node in wanted]
        places = [(0,), *((order[root], *keys) for root, *keys in paths)]

        def flat(*values: Any) -> list[Any]:
            results = function(*self.packed(values))
            return [item_at(results, place) for place in places]

        return flat


def literal(value: Any) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not {"'", '"'} & set(value) else text


def subscripted(path: Path) -> str:
    return str(path[0]) + "".join(f"[{literal(key)}]" for key in path[1:])


def _endings(path: Path) -> Iterator[str]:
    """For `net.layers[0].W`: W0, layers0_W and net_layers0_W."""
    words = [at for at, key in enumerate(path) if isinstance(key, str)]
    if 0 < words[-1] == len(path) - 1:
        yield path[-1] + "_".join(str(key) for key in path if not isinstance(key, str))
    for start in reversed(words):
        name = path[start]
        for key in path[start + 1 :]:
            name += f"_{key}" if isinstance(key, str) or name[-1:].isdigit() else str(key)
        if start < len(path) - 1:
            yield name


def _sizes(path: Path, form: Any) -> Iterator[tuple[Path, int]]:
    if (items := children(form)) is not None:
        yield path, len(items)
        for key, item in items:
            yield from _sizes((*path, key), item)


def _pieces(form: Any, names: Mapping[Node, str]) -> list[str]:
    """A dict leaves out what is not wanted, and a list has None in its place."""
    items = children(form)
    if items is None:
        return [names[form]] if form in names else []
    parts = {key: _pieces(item, names) for key, item in items}
    if not any(parts.values()):
        return []
    pieces: list[str] = []
    for key, part in parts.items():
        if not isinstance(form, dict):
            pieces += part or ["None"]
        elif part:
            pieces += [f"{literal(key)}: {part[0]}", *part[1:]]
    brackets = repr(type(form)())
    pieces[0] = brackets[0] + pieces[0]
    pieces[-1] += ",)" if brackets == "()" and len(items) == 1 else brackets[1]
    return pieces
