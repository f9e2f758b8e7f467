"""Import statements, and the libraries that a source uses with or without them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby

from gradcli.core.errors import GradError, Place
from gradcli.read import libraries
from gradcli.read.formulas.tokens import Token

STAR = "*"


@dataclass
class Import:
    place: Place
    paths: list[tuple[str, str]]  # each name that it binds, or STAR, with what that stands for


def is_import(tokens: list[Token]) -> bool:
    if tokens[0].text == "from":
        return any(token.text == "import" for token in tokens)
    return tokens[0].text == "import" and len(tokens) > 1 and tokens[1].kind == "name"


def read_import(tokens: list[Token]) -> Import:
    place = tokens[0].place
    at = [token.text for token in tokens].index("import")
    module = "".join(token.text for token in tokens[1:at])
    listed = [token for token in tokens[at + 1 :] if token.text not in ("(", ")")]
    paths = []
    for is_comma, group in groupby(listed, lambda token: token.text == ","):
        if is_comma:
            continue
        part = list(group)
        words, alias = [token.text for token in part], ""
        if words[-2:-1] == ["as"]:
            words, alias = words[:-2], words[-1]
        path = "".join(words)
        is_dotted = set(words[1::2]) <= {"."} and all(map(str.isidentifier, path.split(".")))
        if module and path == STAR:
            paths.append((STAR, module))
        elif not is_dotted:
            raise GradError("write `import a.b as c` or `from a import b as c`", part[0].place)
        elif module:
            paths.append((alias or path, f"{module}.{path}"))
        else:
            paths.append((alias, path) if alias else (words[0], words[0]))
    return Import(place, paths)


def root_of(path: str) -> str:
    return path.partition(".")[0]


def conventional(dotted: Iterable[tuple[str, str]], taken: Collection[str]) -> dict[str, str]:
    """The names such as `np` that the source uses as modules, from each `name.member` in it."""
    modules = {}
    for name, member in dotted:
        module = libraries.CONVENTIONAL.get(name)
        if not module or name in taken:
            continue
        if len(name) > 1 or libraries.is_function(f"{module}.{member}"):  # F is a variable in F.T
            modules[name] = module
    return modules


def dialect_of(paths: Iterable[str]) -> str:
    """Whose methods the arrays have, in a source that uses these modules."""
    roots = set(map(root_of, paths))
    return next((library for library in ("torch", "jax") if library in roots), "numpy")
