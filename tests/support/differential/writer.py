"""A program that is run as it is written, so that it keeps only what the real library accepts."""

import re

import numpy as np

_SHAPES = {"x": (2, 3), "y": (2, 3), "v": (3,), "w": (3,), "M": (3, 3), "K": (2, 3, 3), "c": (2, 1)}
_USUAL_ALIASES = {"numpy": "np", "jax.numpy": "jnp", "torch.nn.functional": "F", "sympy": "sp"}
_LARGEST, _MOST_ENTRIES = 1e5, 300


def draw_inputs(seed, steps=6):
    generator = np.random.default_rng(seed)
    inputs = {name: generator.standard_normal(shape) for name, shape in _SHAPES.items()}
    inputs["M"] += 3 * np.eye(3)
    inputs["K"] += 3 * np.eye(3)
    inputs["p"] = generator.uniform(0.1, 0.9, (2, 3))
    inputs["labels"] = generator.integers(0, 3, 2)
    inputs["a"], inputs["b"] = generator.uniform(0.2, 0.9), generator.uniform(1.1, 2)
    inputs["seq"], inputs["u"] = generator.standard_normal((steps, 3)), generator.normal(size=steps)
    return inputs


def as_numbers(value):
    """A number or an array as a real NumPy array; None for anything else."""
    if not isinstance(value, int | float) and not hasattr(value, "dtype"):
        return None
    array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    return array.astype(float) if array.dtype.kind in "biuf" else None


def is_tame(value):
    numbers = as_numbers(value)
    if numbers is None or str(getattr(value, "dtype", "")) == "float16":  # as np.sin(mask) is
        return False
    return 0 < numbers.size <= _MOST_ENTRIES and bool((abs(numbers) < _LARGEST).all())


class Variables(dict):
    """A program's globals. An input joins them when it is first read."""

    def __init__(self, dialect, inputs):
        self._dialect, self._inputs = dialect, inputs
        self.inputs_read = {}

    def __missing__(self, name):
        self.inputs_read[name] = self._inputs[name]
        self[name] = self._dialect.array(self._inputs[name])
        return self[name]


def run(text, dialect, inputs):
    """The variables after running the text as Python."""
    variables = Variables(dialect, inputs)
    exec(text, variables)
    return variables


def real_value(text, dialect, inputs):
    """The program's `f`; None if it has none that is finite."""
    try:
        value = as_numbers(run(text, dialect, inputs)["f"])
    except Exception:
        return None
    return value if value is not None and np.isfinite(value).all() else None


class Writer:
    def __init__(self, rng, dialect, inputs):
        self.rng, self.dialect, self.inputs = rng, dialect, inputs
        self.lines = []
        self.variables = run("", dialect, inputs)
        self.results = []  # the names that the program has set, oldest first
        self.paths = set()  # of the functions that it calls
        self._count = 0
        self._imported = {}
        self.xp = self.module(dialect.module)

    @property
    def text(self):
        return "\n".join(self.lines)

    def fresh(self, stem="h"):
        self._count += 1
        return f"{stem}{self._count}"

    def add(self, statements, results=()):
        """Keep the statements if they run and leave tame numbers in `results`."""
        try:
            exec(statements, self.variables)
            is_kept = all(is_tame(self.variables[name]) for name in results)
        except Exception:
            is_kept = False
        if is_kept:
            self.lines.append(statements)
            self.results += [name for name in results if name not in self.results]
        else:  # they may have changed something before they failed
            self.variables = run(self.text, self.dialect, self.inputs)
        return is_kept

    def module(self, path):
        """A name for a module, which is imported in one of Python's ways."""
        if path not in self._imported:
            parent, _, last = path.rpartition(".")
            alias = self.fresh("lib")
            ways = [(f"import {path}", path), (f"import {path} as {alias}", alias)]
            if usual := _USUAL_ALIASES.get(path):
                ways += [(f"import {path} as {usual}", usual)] * 2
            if parent:
                ways.append((f"from {parent} import {last} as {alias}", alias))
            statement, self._imported[path] = self.rng.choice(ways)
            assert self.add(statement), statement
        return self._imported[path]

    def member(self, path):
        """A name for a function or a constant of a module."""
        module, _, name = path.rpartition(".")
        if self.rng.random() < 0.7:
            return f"{self.module(module)}.{name}"
        # The last is the name of another function, which the import must hide.
        alias = self.rng.choice([name, self.fresh("fn"), "softplus"])
        if alias in ("float", "int", "bool", "abs", "len", "max", "min", "sum", "range"):
            alias = self.fresh("fn")
        self.add(f"from {module} import {name}" + ("" if alias == name else f" as {alias}"))
        return alias

    def pick(self, fits=lambda shape: True):
        """The name of a number or an array whose shape fits, most often a recent one."""
        inputs = [name for name in self.inputs if name not in ("labels", "seq", "u")]
        for names in (self.results[-3:], self.results, inputs):
            fitting = [name for name in names if fits(self.shape(name))]
            if fitting and (names is inputs or self.rng.random() < 0.55):
                return self.rng.choice(fitting)
        return "x"

    def shape(self, name):
        return tuple(getattr(self.variables[name], "shape", ()))

    def finish(self):
        """End with `f`, which shows the last result's shape or every entry of every result."""
        names = [name for name in self.results if is_tame(self.variables[name])]
        if names and (len(names) == 1 or self.rng.random() < 0.25):
            return self.add(f"f = a * {names[-1]}", ["f"])
        names += [name for name in _SHAPES if re.search(rf"\b{name}\b", self.text)]
        names = list(dict.fromkeys(names))
        flat = (f"(a * {n}).reshape(-1)" if self.shape(n) else f"{n} * w" for n in names)
        parts = ", ".join(["a * w", *flat])
        return self.add(f"f = {self.xp}.concatenate([{parts}])")
