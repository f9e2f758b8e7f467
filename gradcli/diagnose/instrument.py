"""Rewrite a user's functions, for the length of a diagnosis, so that they report to a tape."""

import ast
import copy
import gc
import linecache
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType

from gradcli.adapters.frames import functions_run
from gradcli.diagnose.tape import PythonTape, Tap, TapKind

# Names that end in two underscores are not mangled inside classes.
TAPE = "__gradcli_tape__"
CALL = "__gradcli_call__"
_LIBRARIES = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])


@contextmanager
def instrumented(run: Callable[[], object], own_file: str) -> Iterator[PythonTape]:
    """Tap every function that `run` calls, save those of libraries other than `own_file`."""
    tape = PythonTape()
    functions = _functions_called(run, own_file)
    originals = [function.__code__ for function in functions]
    tapped = {file: _tapped_code(file, tape) for file in {code.co_filename for code in originals}}
    try:
        for function, code in zip(functions, originals, strict=True):
            function.__globals__[TAPE] = tape
            function.__code__ = tapped[code.co_filename].get(_identity(code), code)
        yield tape
    finally:
        # A closure made meanwhile keeps its taps, so the idle tape stays in the globals.
        for function, code in zip(functions, originals, strict=True):
            function.__code__ = code


def _functions_called(run: Callable[[], object], own_file: str) -> list[FunctionType]:
    called, _ = functions_run(run)
    users = {code for code in called if _is_users(code.co_filename, own_file)}
    holders = gc.get_referrers(*users)
    return [f for f in holders if isinstance(f, FunctionType) and f.__code__ in users]


def _is_users(file: str, own_file: str) -> bool:
    path = Path(file).resolve()
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_library = is_installed or any(map(path.is_relative_to, _LIBRARIES))
    return (path == Path(own_file).resolve() or not is_library) and bool(linecache.getlines(file))


def _identity(code: CodeType) -> tuple[str, int, tuple[str, ...]]:
    return code.co_name, code.co_firstlineno, code.co_freevars


def _tapped_code(file: str, tape: PythonTape) -> dict[tuple[str, int, tuple[str, ...]], CodeType]:
    """The file's functions with taps. It is compiled whole, to keep scopes, but never run."""
    linecache.checkcache(file)
    lines = linecache.getlines(file)
    tree = ast.parse("".join(lines), file)
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    owners = {member: each.name for each in classes for member in each.body}
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        _Tapper(tape, file, lines, function, owners.get(function, "")).rewrite()
    codes = [compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)]
    for code in codes:
        codes.extend(inner for inner in code.co_consts if isinstance(inner, CodeType))
    # Lambdas on one line cannot be told apart, and assign nothing anyway.
    return {_identity(code): code for code in codes if not code.co_name.startswith("<")}


def _hook(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(CALL, ast.Load()), name, ast.Load()), [*arguments], [])


def _as_load(target: ast.expr) -> ast.expr:
    loaded = copy.deepcopy(target)
    loaded.ctx = ast.Load()  # type: ignore[attr-defined]
    return loaded


def _single_targets(target: ast.expr) -> Iterator[ast.expr]:
    if isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            yield from _single_targets(element)
    elif not isinstance(target, ast.Starred):
        yield target


class _Tapper(ast.NodeTransformer):
    """Puts a hook around each value that one function reads, and after each that it assigns."""

    def __init__(
        self, tape: PythonTape, file: str, lines: list[str], function: ast.FunctionDef, owner: str
    ) -> None:
        self._tape = tape
        self._file = file
        self._lines = lines
        self._function = function
        self._owner = owner
        self._assigning = ""

    def rewrite(self) -> None:
        function = self._function
        signature = function.args
        names = [arg.arg for arg in (*signature.posonlyargs, *signature.args)]
        names += [arg.arg for arg in signature.kwonlyargs]
        opening = ast.parse(f"{CALL} = {TAPE}.call()").body
        first = -1 if names[:1] and names[0] in ("ctx", "context", "self", "cls", "_") else 0
        for position, name in enumerate(names, first):
            opening.append(self._after(ast.Name(name, ast.Store()), function, "parameter"))
            self._tape.taps[-1] = self._tape.taps[-1]._replace(position=position)
        for statement in opening:
            for node in ast.walk(statement):
                ast.copy_location(node, function)
        body = ast.Module(function.body, [])
        self.generic_visit(body)
        function.body = opening + body.body

    def _tap(self, node: ast.expr | ast.stmt, name: str, kind: TapKind) -> ast.expr:
        text = self._lines[node.lineno - 1].strip()
        tap = Tap(self._file, node.lineno, text, self._function.name, name, kind, owner=self._owner)
        self._tape.taps.append(tap)
        return ast.Constant(len(self._tape.taps) - 1)

    def _after(self, target: ast.expr, statement: ast.stmt, kind: TapKind) -> ast.stmt:
        if isinstance(target, ast.Subscript):
            tap = self._tap(statement, ast.unparse(target.value), kind)
            return ast.Expr(_hook("stored", tap, target.value, target.slice))
        tap = self._tap(statement, ast.unparse(target), kind)
        owner = [target.value] if isinstance(target, ast.Attribute) else []
        return ast.Assign([target], _hook("bound", tap, _as_load(target), *owner))

    def _assignment(self, node: ast.stmt, targets: list[ast.expr], kind: TapKind) -> list[ast.stmt]:
        assert isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)
        if node.value is None:
            return [node]
        singles = [single for target in targets for single in _single_targets(target)]
        self._assigning = ast.unparse(singles[0]) if len(singles) == 1 else ""
        node.value = self._passed_on(node.value)
        self._assigning = ""
        if isinstance(targets[0], ast.Subscript):
            node.value = self._probed(node.value)
        hooks = [ast.Expr(_hook("begin")), *(self._after(one, node, kind) for one in singles)]
        for hook in hooks:
            ast.copy_location(hook, node)
        return [hooks[0], node, *hooks[1:]]

    def _passed_on(self, node: ast.expr) -> ast.expr:
        """A value that is only handed along, which is no use of it in the chain rule's sense."""
        is_held = isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
        if isinstance(node, ast.Name) or is_held:
            return _hook("loaded", self._tap(node, ast.unparse(node), "alias"), node)
        if isinstance(node, ast.Tuple | ast.List):
            node.elts = [self._element(element) for element in node.elts]
        elif isinstance(node, ast.Dict):
            node.values = [self._element(value) for value in node.values]
        else:
            return self._visited(node)
        return node

    def _element(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Starred):
            return node
        return _hook("part", self._tap(node, "", "part"), _hook("mark"), self._passed_on(node))

    def _probed(self, node: ast.expr) -> ast.expr:
        tap = self._tap(self._function, "", "probe")
        return _hook("probed", tap, node)

    def _visited(self, node: ast.expr) -> ast.expr:
        tapped: ast.expr = self.visit(node)
        return tapped

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        return self._assignment(node, node.targets, "assignment")

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        return self._assignment(node, [node.target], "assignment")

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        return self._assignment(node, [node.target], "update")

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        if node.value:
            taps, index = self._tape.taps, len(self._tape.taps)
            returned, node.value = node.value, self._element(node.value)
            taps[index] = taps[index]._replace(is_returned=True)
            results = returned.elts if isinstance(returned, ast.Tuple) else [node.value]
            for position, result in enumerate(results):
                match result:
                    case ast.Call(args=[ast.Constant(int(part)), *_]):
                        taps[part] = taps[part]._replace(position=position)
        return [ast.copy_location(ast.Expr(_hook("begin")), node), node]

    def visit_Expr(self, node: ast.Expr) -> list[ast.stmt]:
        """A bare call such as `np.add.at(dx, ...)` assigns whatever it changes."""
        before, after = _hook("begin"), _hook("finished", self._tap(node, "", "update"))
        self.generic_visit(node)
        return [ast.copy_location(ast.Expr(before), node), node, ast.Expr(after)]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return node
        return _hook("loaded", self._tap(node, node.id, "use"), node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if not isinstance(node.ctx, ast.Load) or node.attr in ("shape", "size", "ndim", "dtype"):
            return node
        tap = self._tap(node, ast.unparse(node), "use")
        node.value = self._visited(node.value)
        return _hook("loaded", tap, node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return node
        tap = self._tap(node, ast.unparse(node.value), "use")
        return _hook("item", tap, self._visited(node.value), self._visited(node.slice))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        node.left, node.right = self._operand(node.left), self._operand(node.right)
        return node

    def _operand(self, node: ast.expr) -> ast.expr:
        is_piece = isinstance(node, ast.Subscript)
        return self._probed(self._visited(node)) if is_piece else self._visited(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        tap = self._tap(node, "", "alias")
        if isinstance(node.func, ast.Attribute):
            node.func.value = self._visited(node.func.value)
        node.args = [self._argument(argument) for argument in node.args]
        for keyword in node.keywords:
            keyword.value = self._argument(keyword.value)
        return _hook("loaded", tap, node)

    def _argument(self, node: ast.expr) -> ast.expr:
        """People write `dh` for the unnamed z in `h = relu(x @ w)`, and append unnamed results."""
        may_be_result = isinstance(node, ast.Call | ast.UnaryOp) and not self._assigning
        if not (isinstance(node, ast.BinOp) or may_be_result):
            return self._visited(node)
        tap = self._tap(node, self._assigning, "part")
        return _hook("part", tap, _hook("mark"), self._visited(node))

    def _untouched(self, node: ast.AST) -> ast.AST:
        return node

    # Inner functions are tapped on their own, and patterns may hold only plain names.
    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _untouched
    visit_MatchValue = visit_MatchClass = visit_MatchMapping = _untouched
