"""Python names for inputs, stages and gradients: the user's where there are any."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping

from gradcli.emit.descriptions import Describer
from gradcli.emit.schedule import Schedule
from gradcli.graph.nodes import Node


def _identifier(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name)
    kept = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in plain)
    # A class would mangle a name that starts with two underscores.
    return kept if kept.isidentifier() and not kept.startswith("__") else f"v{kept}"


class Names:
    def __init__(
        self,
        schedule: Schedule,
        previous: Mapping[Node, Node],
        reserved: Collection[str],
        entries: Mapping[Node, str],
    ) -> None:
        """`previous` gives the value that a node takes its variable over from, and `entries`
        the names of the inputs that arrive in dicts and lists."""
        self.of: dict[Node, str] = {}
        self._schedule, self._previous = schedule, previous
        self._gradients: dict[Node, str] = {}
        self._reserved = {*keyword.kwlist, *reserved}
        self._taken = self._reserved.copy()
        self._counts: dict[str, int] = {}
        derivation = schedule.derivation
        self._describe = Describer(derivation, self.of)
        if derivation.upstream:
            self._claim(derivation.upstream, "dout")
            self._reserved.add("dout")
        replaced = set(previous.values())
        stages = [node for node in schedule.forward if node not in replaced]
        # The output has first claim among stages, and a name as typed before any altered one.
        ordered = dict.fromkeys([*derivation.program.inputs, derivation.output, *stages])
        self._name_as_typed([node for node in ordered if node.name], entries)
        for node in stages:
            if node not in self.of:
                self._claim(node, "f" if node is derivation.output else self._made_up(node))
                self.gradient(node)
        self._name_backward([node for node in schedule.backward if node not in replaced])

    def gradient(self, node: Node) -> str:
        """What the gradient of a forward value is called, or would be."""
        if node not in self._gradients:
            if node in self.of:
                name = self.of[node]
                found = self._fresh(f"grad_{name}" if f"d{name}" in self._taken else f"d{name}")
            else:
                found = self._made_up(node, "d")
            self._gradients[node] = found
            self._taken.add(found)
        return self._gradients[node]

    def _name_as_typed(self, named: list[Node], entries: Mapping[Node, str]) -> None:
        typed = {node: entries.get(node, node.name) for node in named}
        for node, name in typed.items():
            if name not in self._taken and _identifier(name) == name:
                self._claim(node, name)
        for node in named:
            if node not in self.of:
                name = _identifier(typed[node])
                self._claim(node, f"{name}_" if name in self._reserved else name)
        for node in named:
            self.gradient(node)

    def _name_backward(self, lines: list[Node]) -> None:
        derivation = self._schedule.derivation
        owners = {total: node for node, total in reversed(derivation.tape.totals.items())}
        owners |= self._schedule.kept
        negated = (total for total in owners if total.gate.name == "negative")
        opposites = {total.operands[0]: owners[total] for total in negated}
        # Where a gradient has several variables, the last holds all of it.
        last = {owners[node]: node for node in lines if node in owners}
        for node in lines:
            owner = owners.get(node)
            if owner and last[owner] is node:
                self._assign(node, self.gradient(owner))
            elif owner:
                self._claim(node, f"{self.gradient(owner)}_part")
            elif node in opposites:
                self._claim(node, f"minus_{self.gradient(opposites[node])}")
            else:
                self._claim(node, self._made_up(node))

    def _made_up(self, node: Node, prefix: str = "") -> str:
        wishes = [prefix + _identifier(wish) for wish in self._describe(node)]
        wishes = [f"{wish}_" if keyword.iskeyword(wish) else wish for wish in wishes]
        free = (wish for wish in wishes if wish not in self._taken)
        return next(free, "") or self._fresh(wishes[-1])

    def _claim(self, node: Node, wish: str) -> None:
        self._assign(node, self._fresh(wish))

    def _assign(self, node: Node | None, name: str) -> None:
        self._taken.add(name)
        while node:
            self.of[node] = name
            node = self._previous.get(node)

    def _fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._counts[wish] = self._counts.get(wish, 1) + 1
            name = re.sub(r"(\d)$", r"\1_", wish) + str(self._counts[wish])
        return name
