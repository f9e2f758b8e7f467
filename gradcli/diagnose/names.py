"""Which forward variable a gradient is named after."""

import re
from collections.abc import Collection

_LOSS = r"(?:[lLJECf]|[Ll]oss|[Cc]ost|err|error|obj)"
_SPELLINGS = tuple(
    re.compile(pattern)
    for pattern in (
        r"d_?(.+)",
        r"(?:grad|gradient|delta|g)_?(.+)",
        r"(.+?)_?(?:grad|gradient|bar)",
        rf"(?:d|grad)_?{_LOSS}_*(?:wrt_|d_?)?(.+)",
    )
)


def bare_name(name: str) -> str:
    """`w` for self.w or params['w']; `hs[3]` stays as it is."""
    keyed = re.fullmatch(r".*\['(\w+)'\]", name)
    return keyed[1] if keyed else name.rpartition(".")[2]


def variable_of(gradient: str, variables: Collection[str]) -> str | None:
    """`h` for dh, d_h, grad_h, h_grad, dL_dh, grads['h'] or h.grad."""
    bare = bare_name(gradient.removesuffix(".grad"))
    stems = [match[1] for spelling in _SPELLINGS if (match := spelling.fullmatch(bare))]
    if re.search(r"\.grad$|grad\w*\['\w+'\]$", gradient):
        stems.insert(0, bare)
    for stem in stems:
        if stem in variables:
            return stem
    for stem in stems:
        alike = [name for name in variables if _plain(name) == _plain(stem)]
        if len(alike) == 1:
            return alike[0]
    return None


def _plain(name: str) -> str:
    """dxhat is also the gradient of x_hat, and dw of W."""
    return name.replace("_", "").lower()
