"""`--style scipy`: functions of one flat vector, as `minimize` and `least_squares` call them."""

from collections.abc import Collection, Iterator

from gradcli.core.errors import GradError
from gradcli.emit.plan import Plan
from gradcli.emit.text import indented, listed
from gradcli.graph.nodes import Node

_UNPACK = """\
theta = np.asarray(theta, dtype=float)
sizes = [math.prod(shape) for shape in shapes]
rest = theta.size - sum(size for size in sizes if size > 0)
ends = np.cumsum([size if size > 0 else rest for size in sizes])
parts = zip(np.split(theta, ends[:-1]), shapes, strict=True)"""
# What SciPy calls each of a module's functions, and the parameters that it passes after theta.
_WRAPPED = {
    "residuals": ("fun", []),
    "jacobian": ("jac", []),
    "hessian": ("hess", []),
    "hessian_product": ("hessp", ["p"]),
}
NEEDS = {"math", "np"}


class ForScipy:
    def __init__(self, plan: Plan, defined: Collection[str]) -> None:
        self._plan, self._defined, self._names = plan, defined, plan.names.of
        self._wanted, containers = plan.program.wrt, plan.containers
        if held := [node for node in self._wanted if node in containers.paths]:
            raise GradError(
                f"--style scipy packs plain inputs, and {held[0].name} is in a dict or a list"
            )
        self._inputs = [self._names[p] if isinstance(p, Node) else p for p in containers.parameters]
        self._packed = [self._names[node] for node in self._wanted]
        self._data = [name for name in self._inputs if name not in self._packed]
        self._theta = plan.names.another("theta", self)

    def functions(self) -> Iterator[list[str]]:
        yield [
            *listed("def pack", self._packed, ":", True),
            *indented(listed("parts = ", [*self._packed, *([] if self._packed[1:] else [""])])),
            "    return np.concatenate([np.ravel(part) for part in parts])",
        ]
        values = "[part.reshape(shape)[()] for part, shape in parts]"
        yield [
            f"def unpack(theta, shapes={self._shapes(from_data=False)}):",
            '    """The reverse of pack. A size of -1 takes the entries that the others leave."""',
            *indented(_UNPACK.split("\n")),
            f"    return {values if self._packed[1:] else f'{values}[0]'}",
        ]
        if "residuals" not in self._defined:
            value, slopes = (self._plan.names.another(n, (self, n)) for n in ("value", "slopes"))
            yield [
                *self._start("fun", []),
                *indented(listed(f"{value}, *{slopes} = value_and_grad", self._inputs, "", True)),
                f"    return {value}, pack(*{slopes})",
            ]
        for inner in (name for name in _WRAPPED if name in self._defined):
            outer, wishes = _WRAPPED[inner]
            more = [self._plan.names.another(wish, (self, wish)) for wish in wishes]
            call = listed(f"return {inner}", [*self._inputs, *more], "", True)
            yield [*self._start(outer, more), *indented(call)]

    def _start(self, name: str, more: list[str]) -> list[str]:
        shapes = self._shapes(from_data=True)
        given = "" if shapes == self._shapes(from_data=False) else f", {shapes}"
        return [
            *listed(f"def {name}", [self._theta, *more, *self._data], ":", True),
            *indented(listed("", self._packed, f" = unpack({self._theta}{given})")),
        ]

    def _shapes(self, from_data: bool) -> str:
        """Sizes are read from the data if they can be, and one more follows from theta's length."""
        sizes = self._plan.derivation.sizes
        data = [n for n in self._plan.program.inputs if self._names[n] in self._data and from_data]
        known = {
            id(dim): f"np.shape({self._names[node]})[{axis}]"
            for node in reversed(data)
            for axis, dim in enumerate(sizes.of(node))
        }
        free = [dim for node in self._wanted for dim in sizes.of(node) if id(dim) not in known]
        free = [dim for dim in free if dim > 1]
        known |= {id(free[0]): "-1"} if len(free) == 1 else {}
        shapes = [[known.get(id(dim), str(dim)) for dim in sizes.of(n)] for n in self._wanted]
        return _tuple([_tuple(shape) for shape in shapes])


def _tuple(parts: list[str]) -> str:
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"
