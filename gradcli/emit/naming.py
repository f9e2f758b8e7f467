"""Python names for inputs, stages and gradients: the user's where there are any."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping

from gradcli.emit.descriptions import Describer
from gradcli.emit.memory import Memory
from gradcli.emit.schedule import Schedule
from gradcli.gates.looping import COUNTER
from gradcli.graph.nodes import Node


def _identifier(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name)
    kept = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in plain)
    # A class would mangle a name that starts with two underscores.
    return kept if kept.isidentifier() and not kept.startswith("__") else f"v{kept}"


def _last(node: Node, successors: Mapping[Node, Node]) -> Node:
    while node in successors:
        node = successors[node]
    return node


class Names:
    def __init__(
        self,
        schedule: Schedule,
        memory: Memory,
        reserved: Collection[str],
        entries: Mapping[Node, str],
    ) -> None:
        """`entries` names the inputs that arrive in dicts and lists."""
        self._entries = entries
        previous, self._set_aside = memory.previous, memory.set_aside
        self._more: dict[object, str] = {}
        self.of: dict[Node, str] = {}
        self._schedule, self._previous = schedule, previous
        self._gradients: dict[str | Node, str] = {}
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
        successors = {old: new for new, old in previous.items()}
        given = (*derivation.program.inputs, *derivation.parameters)
        inputs = [_last(node, successors) for node in given]
        ordered = dict.fromkeys([*inputs, *(n for n in stages if n is derivation.output), *stages])
        self._name_as_typed({n: name for n in ordered if (name := self._typed_name(n))})
        for node in stages:
            if node not in self.of:
                self._claim(node, "f" if node is derivation.output else self._made_up(node))
                self.gradient(node)
        self._name_backward([node for node in schedule.backward if node not in replaced])

    def gradient(self, node: Node) -> str:
        """What the gradient of a forward value is called, or would be."""
        key = self.of.get(node, node)
        if key not in self._gradients:
            if node in self.of:
                name = self.of[node]
                found = self._fresh(f"grad_{name}" if f"d{name}" in self._taken else f"d{name}")
            else:
                found = self._made_up(node, "d")
            self._gradients[key] = found
            self._taken.add(found)
        return self._gradients[key]

    def read(self, node: Node) -> str:
        """The variable that holds a value. A state's may have moved on to its next."""
        return (
            self.another(f"{self.of[node]}_prev", node)
            if node in self._set_aside
            else self.of[node]
        )

    def restored(self, node: Node) -> str:
        """What a later sweep calls a saved value. A state's own name is its final value's."""
        assert node.sweep
        if node not in node.sweep.ends:
            return self.read(node)
        return self.another(f"{self.of[node]}_{self.of[node.sweep.counter]}", node)

    def another(self, wish: str, owner: object) -> str:
        """The name of a further variable, of which each owner has one."""
        if owner not in self._more:
            self._more[owner] = self._fresh(wish)
            self._taken.add(self._more[owner])
        return self._more[owner]

    def _typed_name(self, node: Node | None) -> str:
        """The name of the first of a variable's values that has one: an input's must stay."""
        name = ""
        while node:
            name, node = self._entries.get(node, node.name) or name, self._previous.get(node)
        return name

    def _name_as_typed(self, named: dict[Node, str]) -> None:
        counters: dict[str, str] = {}
        for node, name in named.items():
            if name not in self._taken and _identifier(name) == name and name != "_":
                self._claim(node, name)
                counters |= {name: name} if node.gate is COUNTER else {}
            elif node.gate is COUNTER and name in counters and not self._is_inside(node, name):
                self.of[node] = name
        for node, typed in named.items():
            if node not in self.of:
                name = "t" if typed == "_" else _identifier(typed)
                self._claim(node, f"{name}_" if name in self._reserved else name)
        for node in named:
            self.gradient(node)

    def _is_inside(self, counter: Node, name: str) -> bool:
        assert counter.sweep
        return any(self.of.get(sweep.counter) == name for sweep in counter.sweep.chain)

    def _name_backward(self, lines: list[Node]) -> None:
        derivation = self._schedule.derivation
        owners = {total: node for node, total in reversed(derivation.tape.totals.items())}
        owners |= self._schedule.kept
        negated = (total for total in owners if total.gate.name == "negative")
        opposites = {total.operands[0]: owners[total] for total in negated}
        later = {t: n for tape in derivation.later_tapes for n, t in tape.totals.items()}
        first_pass = max(total.turn for total in derivation.gradients.values())
        first = [node for node in lines if node.turn <= first_pass or not later]
        # Where a gradient has several variables, the last holds all of it.
        last = {self.gradient(owners[node]): node for node in first if node in owners}
        for node in lines:
            owner = owners.get(node)
            if node.name:
                self._claim(node, node.name)
            elif later and node.turn > first_pass and (owner := later.get(node, owner)):
                self._claim(node, f"{self.of.get(owner) or self._made_up(owner)}_bar")
            elif owner and last[self.gradient(owner)] is node:
                self._assign(node, self.gradient(owner))
            elif owner:
                ending = self.of[node.sweep.counter] if node.sweep else "part"
                self._claim(node, f"{self.gradient(owner)}_{ending}")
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
