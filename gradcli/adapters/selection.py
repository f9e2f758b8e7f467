"""Which of the arguments are checked, going by trial runs, and why the others are not."""

from gradcli.adapters.conversions import real_outputs
from gradcli.adapters.parameters.arguments import promoted
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.parameters.matching import Matcher
from gradcli.adapters.parameters.omissions import Evidence, omissions
from gradcli.adapters.passes import Passes
from gradcli.adapters.targets import name_of
from gradcli.core.errors import GradError
from gradcli.core.trees import Path, is_within, kind, leaves, path_name


class Selection:
    """Raises `GradError` if nothing can be checked, or if a wanted input has no gradient.

    paths: each checked input's place in the arguments, by its name.
    gradient_places: the place of its gradient in what the backward pass returns, if it has one.
    omissions: the checked inputs that have none.
    """

    def __init__(self, passes: Passes) -> None:
        self._passes = passes
        evidence = _trial_run(passes)
        matches = {path: at for path, at in evidence.matches.items() if passes.is_wanted(path)}
        self.omissions = omissions(evidence, passes.wanted, passes.requires_grad)
        self.paths = {path_name(path): path for path in [*matches, *self.omissions]}
        self.gradient_places = {path_name(path): place for path, place in matches.items()}
        none = f"{name_of(passes.target.backward)} returns no gradient for"
        for wanted in passes.wanted or []:
            if not any(is_within(path, [wanted]) for path in self.paths.values()):
                raise GradError(f"{none} {path_name(wanted)}")
        if not self.paths:
            raise GradError(f"{none} a real input ({', '.join(passes.given) or 'it has none'})")

    def reasons_for_others(self) -> dict[str, str]:
        checked, upstream = set(self.paths.values()), self._passes.target.upstream_parameter
        return {
            path_name(path): self._reason(path, kind(leaf))
            for path, leaf in leaves(self._passes.given)
            if path not in checked and path[0] != upstream
        }

    def _reason(self, path: Path, letter: str) -> str:
        if letter != "f":
            return {"i": "whole numbers", "c": "complex"}.get(letter, "not a number")
        if not self._passes.is_wanted(path):
            return "not in wrt"
        if path in self._passes.constants:
            return "requires_grad is off"
        return "no gradient is returned for it"


def _trial_run(passes: Passes) -> Evidence:
    target, run = passes.target, passes.forward(passes.runnable)
    returned = passes.backward(run)
    arguments = {k: v for k, v in passes.given.items() if k != target.upstream_parameter}
    reals = [path for path, leaf in leaves(arguments) if kind(leaf) == "f"]
    wholes = [
        path
        for path, leaf in leaves(arguments)
        if kind(leaf) == "i" and passes.can_run(promoted([path], passes.runnable))
    ]
    numeric = {*reals, *wholes}
    matcher = Matcher(target, arguments, reals, wholes, passes.wanted, run.gradient_names)
    return Evidence(
        target,
        values={path: leaf for path, leaf in leaves(passes.runnable) if path in numeric},
        matches={path: place for path, place in matcher.match(returned).items() if path in numeric},
        nones=matcher.nones,
        strays=matcher.strays,
        stored=[(HELD, name) for name in returned[1].gradients] if target.held else [],
        is_layer=target.takes_upstream
        and any(each.size > 1 for each in real_outputs(run.output, target)),
    )
