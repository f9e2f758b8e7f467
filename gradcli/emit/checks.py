"""The shapes that emitted code insists on, as words with a letter for each axis."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count

from gradcli.gates.record import ONE
from gradcli.graph.nodes import Node
from gradcli.graph.sizes import Assumption, Sizes, Witness

Words = list[tuple[Node, list[str]]]
_USUAL = "nmkhdpqrstuvwabcefgijxyzlo"


def _letters() -> Iterator[str]:
    """A deep network may have more sizes than there are Latin letters."""
    others = (x for x in map(chr, count(0x3B1)) if x.isalpha() and not x.isupper())
    return chain(_USUAL, (x for x in others if x.upper().lower() == x))


class ShapeChecks:
    """`given` is checked as the inputs arrive, and `computed` after the forward pass."""

    def __init__(self, sizes: Sizes, inputs: Sequence[Node], assumptions: Sequence[Assumption]):
        self._sizes = sizes
        self._letters, self._unused = {id(ONE): "1"}, _letters()
        checked = {self._key(w) for each in assumptions for w in each[:2] if isinstance(w, Witness)}
        axes = [Witness(node, axis) for node in inputs for axis in range(len(node.shape))]
        counts = Counter(map(self._key, axes))
        words = {node: ["_"] * len(node.shape) for node in inputs}
        for each in axes:
            if self._key(each) in checked or len(counts) <= len(_USUAL):
                words[each.node][each.axis] = self._letter(each)
        self.given: Words = list(words.items())
        # By the loops that must have run for their arrays to be there.
        self.computed: dict[tuple[Node, ...], Words] = defaultdict(list)
        roles = Counter(self._key(w) for each in assumptions for w in (each.size, each.like) if w)
        loose = {self._key(each.size) for each in assumptions if each.or_one}
        for size, like, or_one in assumptions:
            loops = _counters(size, like)
            are_given = size.node in words and (like is None or like.node in words)
            if like and or_one:
                capital = self._letter(like).upper()
                is_alone = counts[self._key(size)] == roles[self._key(size)] == 1
                if are_given and is_alone and self._key(like) not in loose:
                    words[size.node][size.axis] = capital
                elif self._key(size) != self._key(like):
                    self._add(loops, like, self._letter(like))
                    self._add(loops, size, capital)
            elif not are_given:
                for each in filter(None, (size, like)):
                    self._add(loops, each, self._letter(each))

    def _key(self, witness: Witness) -> int:
        return id(self._sizes.of(witness.node)[witness.axis])

    def _letter(self, witness: Witness) -> str:
        key = self._key(witness)
        if key not in self._letters:
            self._letters[key] = next(self._unused)
        return self._letters[key]

    def _add(self, loops: tuple[Node, ...], witness: Witness, letter: str) -> None:
        (node, axis), computed = witness, self.computed[loops]
        words = (word for own, word in computed if own is node and word[axis] in ("_", letter))
        word = next(words, None)
        if word is None:
            computed.append((node, word := ["_"] * len(node.shape)))
        word[axis] = letter


def _counters(*witnesses: Witness | None) -> tuple[Node, ...]:
    sweeps = (each.node.sweep for each in witnesses if each and each.node.sweep)
    return tuple(dict.fromkeys(outer.counter for sweep in sweeps for outer in sweep.chain))


def spelt(words: Words) -> str:
    return " ".join("".join(word) or "-" for _, word in words)
