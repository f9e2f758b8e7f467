"""Which forward variable a gradient is named after."""

import re
from collections.abc import Collection

_LOSS = r"(?:[lLJECf]|[Ll]oss|[Cc]ost|err|error|obj)"
_SPELLINGS = tuple(
    re.compile(pattern)
    for pattern in (
        r"d_?(.+)",
        r"(?:gradient|grad|delta|nabla|g)_?(.+)",
        r"(?:grads|g)_?(.+)",
        r"(.+?)_?(?:grads?|gradient|bar)",
        rf"(?:d|grad)_?{_LOSS}_*(?:wrt_|d_?)?(.+)",
    )
)
_WEIGHT = re.compile(
    r"[wWb](\d+|_\w+|[a-z]|[xhy]{2})?|(\w+_)?(weights?|bias|biases|kernels?|filters?|theta)\d*"
    r"|(gamma|beta)\d*|params|parameters"
)
_DATA = re.compile(r"(sample|class|pos)_\w+|wd|bs")  # which would otherwise pass for weights
_TARGET = re.compile(
    r"(\w+_)?(targets?|labels?|true|truth|actual|expected|observed|onehot)|gt|tgt|data|ytrue", re.I
)
_PREDICTION = re.compile(r"(\w+_|y)?(pred\w*|hat|logits?|scores?|probs?|out|outputs?)|AL|p", re.I)
_SYNONYMS = (("w", "ws", "weight", "weights"), ("b", "bs", "bias", "biases"))


def is_weight_name(name: str) -> bool:
    """Whether a name such as `W1`, `b_out` or `kernel` is that of something trained."""
    return bool(_WEIGHT.fullmatch(name)) and not _DATA.fullmatch(name)


def holds_gradients(name: str) -> bool:
    """Whether a name such as `grads` is that of a container of gradients, of whatever inputs."""
    return bool(re.fullmatch(r"(g|grad|gradient)s?\d*", name))


def target_names(inputs: Collection[str]) -> set[str]:
    """The inputs of a loss that it compares with: `labels` anywhere, `y` beside a prediction."""
    short = ("y", "t") if any(map(_PREDICTION.fullmatch, inputs)) else ()
    return {name for name in inputs if _TARGET.fullmatch(name) or name.lower() in short}


def weight_of(gradient: str, variables: Collection[str]) -> str | None:
    """As `variable_of`, but dW is also for `weights`, and db for `bias`."""
    found = [variable_of(gradient, variables)]
    for words in _SYNONYMS:
        alike = [name for name in variables if name.lower() in words]
        if len(alike) == 1 and variable_of(gradient, words):
            found += alike
    return next(filter(None, found), None)


def bare_name(name: str) -> str:
    """`w` for self.w or params['w']; `hs[3]` stays as it is."""
    keyed = re.fullmatch(r".*\['(\w+)'\]", name)
    return keyed[1] if keyed else name.rpartition(".")[2]


def _stems(gradient: str) -> list[str]:
    return [match[1] for spelling in _SPELLINGS if (match := spelling.fullmatch(gradient))]


def is_named_for(gradient: object, variable: object) -> bool:
    """Whether a name such as `W`, `dW`, `dL_dW`, `grad_W` or `W_grad` is for the variable `W`."""
    name = str(gradient)
    # What a function returns is a gradient of its output, whatever that is called: dq_dW.
    return str(variable) in (name, *_stems(name), re.sub("^d[A-Za-z]*?_?d", "", name))


def variable_of(gradient: str, variables: Collection[str]) -> str | None:
    """`h` for dh, d_h, grad_h, h_grad, dL_dh, grads['h'] or h.grad."""
    bare = bare_name(gradient.removesuffix(".grad"))
    stems = _stems(bare)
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
