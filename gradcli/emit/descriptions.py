"""Words for the values that the user did not name."""

import re
from collections.abc import Mapping

from gradcli.gates import CONSTANT, INPUT
from gradcli.graph.nodes import Node
from gradcli.transform.derivation import Derivation

_LONGEST = 14
_JOINERS = {"add": "_plus_", "subtract": "_minus_", "multiply": "_", "divide": "_over_"}
_JOINERS["matmul"] = "_"
_IN_FULL = {"prod": "product", "sq": "squared", "neg": "negated", "sig": "probs", "n": "count"}


class Describer:
    def __init__(self, derivation: Derivation, names: Mapping[Node, str]) -> None:
        self._names, self._is_compact = names, derivation.lines == "compact"
        self._users: dict[Node, Node] = {}  # the first stage that reads each node
        self._owners: dict[Node, str] = {}  # the name of the statement that each is part of
        self._sides: dict[Node, str] = {}
        for node in reversed(derivation.nodes):
            self._owners[node] = node.name or self._owners.get(node, "")
            for position, operand in enumerate(node.operands):
                self._users[operand], self._owners[operand] = node, self._owners[node]
                if node.gate.name == "divide" and operand.gate.name in ("add", "subtract"):
                    self._sides.setdefault(operand, ("num", "den")[position])

    def __call__(self, node: Node) -> list[str]:
        """Names for a node, best first."""
        if "guard" in node.options:
            return [f"safe_{node.options['guard']}".rstrip("_")]
        if "stem" in node.options:
            return [node.options["stem"]]
        role, spelt_out = self._role(node), self._from_operands(node)
        stem = role or self._stem(node)
        if not self._is_compact:
            return [role or spelt_out or stem]
        owner = self._owners.get(node.wire[0] if node.wire else node, "")
        layer = re.sub(r"^.*?(\d*)$", r"\1", owner) if stem == "z" else ""
        plain = _IN_FULL.get(stem, stem)
        wishes = [plain + layer, spelt_out] if role else [spelt_out, plain + layer]
        wishes += [self._from_operands(node, made_up=True), owner and f"{owner}_{plain}"]
        if user := self._users.get(node):
            wishes.append(f"{plain}_in_{_IN_FULL.get(self._stem(user), self._stem(user))}")
        return [wish for wish in wishes if wish[:1].isalpha() or wish[:1] == "_"]

    def _role(self, node: Node) -> str:
        """What a value is to the stages around it."""
        gate, user = node.gate.name, self._users.get(node)
        if self._is_compact and gate == "subtract" and node.shape:
            right = node.operands[1]
            if right.gate.name == "mean":
                return "centred"
            if right.gate is INPUT and user and user.gate.name == "power":
                return "error"
        is_activation = user and user.gate.elementwise and len(user.operands) == 1
        is_affine = gate == "matmul" or (gate == "add" and len(node.shape) > 0)
        if self._is_compact and is_affine and is_activation:
            return "z"
        return self._sides.get(node, "")

    def _stem(self, node: Node) -> str:
        gate, operands = node.gate.name, node.operands
        if gate == "power" and operands[1].is_literal(2):
            return "sq"
        if gate == "maximum" and any(operand.is_literal(0) for operand in operands):
            return "relu"
        if gate == "add" and any(operand.gate.name == "matmul" for operand in operands):
            return "z"
        return "flipped" if gate == "transpose" else node.gate.stem or gate

    def _word(self, node: Node, made_up: bool) -> str:
        """An operand as part of a name, if it has a value or a name."""
        if node.gate is CONSTANT:
            return str(int(node.value)) if node.value in range(100) else node.options["symbol"]
        is_own = node.name or node.gate is INPUT
        return self._names.get(node, "") if is_own or made_up else ""

    def _from_operands(self, node: Node, made_up: bool = False) -> str:
        gate, stem = node.gate.name, self._stem(node)
        words = [self._word(operand, made_up) for operand in node.operands]
        first = node.options["index"][:1] if gate == "index" else ()
        if not words or stem in ("relu", "z"):
            return ""
        if stem in ("sq", "flipped"):
            name = f"{words[0]}_{'sq' if stem == 'sq' else 'T'}"
        elif first and isinstance(first[0], int):
            name = f"{words[0]}_{abs(first[0])}"
        elif gate == "index" and node.operands[-1].gate.name == "counter":
            name = f"{words[0]}_{words[-1]}"
        elif gate in _JOINERS:
            words = words[::-1] if node.gate.commutes and words[0][:1].isdigit() else words
            name = _joined(gate, words)
        else:
            name = f"{stem}_{words[0]}" if len(words) == 1 else ""
        if made_up:
            return re.sub("^1_", "one_", name) if all(words) and len(name) <= 2 * _LONGEST else ""
        return name if words[0][:1].isalpha() and len(name) <= _LONGEST else ""


def _joined(gate: str, words: list[str]) -> str:
    if not all(words):
        return ""
    if gate == "multiply" and words[1][0].isdigit():
        return "_times_".join(words)
    are_letters = all(len(word.rstrip("0123456789")) == 1 for word in words)
    return ("" if are_letters and _JOINERS[gate] == "_" else _JOINERS[gate]).join(words)
