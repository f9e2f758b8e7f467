"""Runs a module's `jacobian`, `hessian` and `hessp`, and has them judged."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.core.report import Array, MatrixCheck, Shape, Status
from gradcli.emit.goals import HESSP, goals_for
from gradcli.emit.options import CodeOptions
from gradcli.emit.plan import Plan
from gradcli.emit.run import arguments, load_module
from gradcli.graph.nodes import Program
from gradcli.verify.exact.curvature import HessianReferences
from gradcli.verify.exact.matrix_claims import MatrixClaim, ProductFormula, weighed
from gradcli.verify.exact.matrix_references import JacobianReferences
from gradcli.verify.exact.matrix_verdicts import MatrixJudge
from gradcli.workflows.analysis import Analysis, Compiled
from gradcli.workflows.scipy_wrappers import wrong_wrapper


def _shapes(program: Program) -> dict[str, tuple[int, int]]:
    wanted = sum(node.size for node in program.wrt)
    return {"jacobian": (program.output.size, wanted), "hessian": (wanted, wanted)}


def _too_large(name: str, shape: tuple[int, int], limit: int) -> str:
    """Says so, if it is."""
    if math.prod(shape) <= limit:
        return ""
    return (
        f"the {name.title()} would be {shape[0]} x {shape[1]}, {math.prod(shape):,} entries, "
        f"and the limit is {limit:,}"
    )


def refuse_unfit(program: Program, options: CodeOptions, wants_code: bool) -> None:
    """Someone who wants the code gets it even where its matrix is too large to show."""
    if options.hessian and program.output.shape:
        raise GradError(
            f"a Hessian needs one number as the output, not shape {program.output.shape}; "
            "end with sum(...), or ask for --jacobian",
            program.output.place,
        )
    for name, shape in _shapes(program).items():
        is_shown = getattr(options, name) and not wants_code
        if is_shown and (size := _too_large(name, shape, limits.SHOWN_ENTRIES)):
            code = "hessp, which needs no matrix" if name == "hessian" else "it as code"
            raise GradError(
                f"{size}; use smaller shapes or fewer inputs in --wrt, or --emit FILE for {code}"
            )


class _Unusable(Exception):
    def __init__(self, status: Status, note: str) -> None:
        self.check = MatrixCheck(status, math.nan, None, note)


class MatrixRuns:
    def __init__(self, compiled: Compiled, analysis: Analysis) -> None:
        self._compiled, self._beyond_reach = compiled, analysis.beyond_reach
        self._program, self._plan = compiled.program, compiled.plan
        self._shapes = _shapes(self._program)
        self.notes: list[str] = []
        self.checks: dict[str, MatrixCheck] = {}
        defined = [goal.name for goal in goals_for(self._program, self._plan.options)]
        is_scipy = self._plan.options.style == "scipy"
        self._module = load_module(compiled.module.code) if defined or is_scipy else {}
        if "jacobian" in defined:
            self._check_jacobian()
        if "hessian" in defined:
            self._check_hessian("hessian_product" if "hessian_product" in defined else "hessp")
        if is_scipy and not analysis.run.raised:
            wrong = wrong_wrapper(self._plan, self._module, analysis.run, self.checks)
            self.checks["scipy"] = MatrixCheck("fail" if wrong else "pass", math.nan, None, wrong)

    def _check_jacobian(self) -> None:
        references = JacobianReferences(self._program, self._compiled.lowered)
        gradients = list(self._plan.derivation.gradients.values())
        formula = ProductFormula(gradients, self._plan.upstream)
        self._check_matrix(
            "jacobian", MatrixJudge(references, self._compiled.seed), lambda: formula
        )

    def _check_hessian(self, product: str) -> None:
        references = HessianReferences(self._program, self._compiled.lowered)
        judge = MatrixJudge(references, self._compiled.seed)

        @cache
        def formula() -> ProductFormula:
            plan = Plan(self._program, self._plan.options, HESSP)
            return ProductFormula([plan.result], plan.derivation.parameters[0])

        @cache
        def times(entries: bytes) -> Array:
            vector = np.frombuffer(entries).copy()
            return self._called(product, vector.shape, vector)

        self._check_matrix("hessian", judge, formula)
        claim = MatrixClaim(lambda vector: times(vector.tobytes()), formula)
        self._record("hessp", lambda: self._judged(judge, claim))

    def _check_matrix(
        self, name: str, judge: MatrixJudge, formula: Callable[[], ProductFormula]
    ) -> None:
        shape = self._shapes[name]
        if size := _too_large(name, shape, limits.HELD_ENTRIES):
            self.notes.append(f"{name}() was written but not run: {size}")
            return

        def check() -> MatrixCheck:
            matrix = self._called(name, shape)
            found = self._judged(judge, MatrixClaim(partial(weighed, entries=matrix), formula))
            found.matrix = matrix
            return found

        self._record(name, check)

    def _judged(self, judge: MatrixJudge, claim: MatrixClaim) -> MatrixCheck:
        if self._beyond_reach:
            return MatrixCheck("undecided", math.nan, None, self._beyond_reach)
        try:
            return judge.check(claim)
        except GradError as error:  # the value, in more digits, may lie outside the domain
            return MatrixCheck("undecided", math.nan, None, error.message)

    def _record(self, name: str, check: Callable[[], MatrixCheck]) -> None:
        try:
            self.checks[name] = check()
        except _Unusable as unusable:
            self.checks[name] = unusable.check

    def _called(self, name: str, shape: Shape, *more: Any) -> Array:
        values = self._plan.containers.packed(arguments(self._plan))
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self._module[name](*values, *more), float)
        except (ArithmeticError, ValueError) as error:
            raise _Unusable("undecided", f"it raises {type(error).__name__}: {error}") from None
        except (LookupError, NameError, TypeError, AttributeError) as error:
            raise _Unusable("fail", f"it raises {type(error).__name__}: {error}") from None
        if result.shape != shape:
            raise _Unusable("fail", f"it returns shape {result.shape}, not {shape}")
        return result
