"""Python names for inputs, stages and gradients: the user's where there are any."""

import keyword
import unicodedata
from collections.abc import Collection, Sequence

from gradcli.gates import CONSTANT, INPUT
from gradcli.graph.nodes import Node

_LONGEST = 14
_JOINERS = {"add": "_plus_", "subtract": "_minus_", "multiply": "_", "divide": "_over_"}
_JOINERS["matmul"] = "_"
_SIDES = ("num", "den")


def _identifier(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name)
    kept = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in plain)
    # A class would mangle a name that starts with two underscores.
    return kept if kept.isidentifier() and not kept.startswith("__") else f"v{kept}"


class Names:
    def __init__(self, inputs: Sequence[Node], stages: Sequence[Node], reserved: Collection[str]):
        self.of: dict[Node, str] = {}
        self._gradients: dict[Node, str] = {}
        self._taken = {*keyword.kwlist, *reserved}
        self._counts: dict[str, int] = {}
        output = stages[-1]
        # The output has first claim among stages, and a name as typed before any altered one.
        named = [node for node in (*inputs, output, *stages[:-1]) if node.name]
        for node in named:
            if node.name not in self._taken and _identifier(node.name) == node.name:
                self._claim(node, node.name)
        for node in named:
            if node not in self.of:
                name = _identifier(node.name)
                is_reserved = name in reserved or keyword.iskeyword(name)
                self._claim(node, self._fresh(name + "_" * is_reserved))
        self._reserve_gradients(named)
        roles = {
            operand: role
            for node in stages
            if node.gate.name == "divide"
            for operand, role in zip(node.operands, _SIDES, strict=True)
            if operand.gate.name in ("add", "subtract")
        }
        for node in stages:
            if node not in self.of:
                wish = "f" if node is output else roles.get(node) or self._description(node)
                self._claim(node, self._fresh(wish))
                self._reserve_gradients([node])

    def gradient(self, node: Node) -> str:
        return self._gradients[node]

    def _claim(self, node: Node, name: str) -> None:
        self.of[node] = name
        self._taken.add(name)

    def _reserve_gradients(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            name = self.of[node]
            self._gradients[node] = self._fresh(
                f"grad_{name}" if f"d{name}" in self._taken else f"d{name}"
            )
            self._taken.add(self._gradients[node])

    def _fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._counts[wish] = self._counts.get(wish, 1) + 1
            name = f"{wish}{'_' * wish[-1].isdigit()}{self._counts[wish]}"
        return name

    def _word(self, node: Node) -> str:
        """An operand as part of a name, if it has a name or a value of the user's own."""
        if node.gate is CONSTANT:
            return str(node.value) if node.value in range(100) else node.options["symbol"]
        return self.of.get(node, "") if node.name or node.gate is INPUT else ""

    def _description(self, node: Node) -> str:
        gate, stem = node.gate.name, node.gate.stem or node.gate.name
        words = [self._word(operand) for operand in node.operands]
        if "guard" in node.options:
            return _identifier(f"safe_{node.options['guard']}".rstrip("_"))
        if gate == "power" and node.operands[1].is_literal(2):
            stem, name = "sq", f"{words[0]}_sq"
        elif gate == "maximum" and "0" in words:
            stem, name = "relu", ""
        elif gate == "add" and any(operand.gate.name == "matmul" for operand in node.operands):
            stem, name = "z", ""
        elif gate == "transpose":
            stem, name = "flipped", f"{words[0]}_T"
        elif gate == "index" and isinstance(
            node.options["index"][:1] and node.options["index"][0], int
        ):
            name = f"{words[0]}_{abs(node.options['index'][0])}"
        elif gate in _JOINERS:
            if gate in ("add", "multiply") and words[0][:1].isdigit():
                words.reverse()
            joiner = "_times_" if gate == "multiply" and words[1][:1].isdigit() else _JOINERS[gate]
            short = joiner == "_" and all(len(word.rstrip("0123456789")) == 1 for word in words)
            name = ("" if short else joiner).join(words) if all(words) else ""
        else:
            name = f"{stem}_{words[0]}" if len(words) == 1 else ""
        usable = name and words[0][:1].isalpha() and len(name) <= _LONGEST
        wish = name if usable else stem
        return f"{wish}_" if keyword.iskeyword(wish) else wish
