"""Formulas with branches."""

from collections.abc import Iterator

from gradcli.gates import GATES
from gradcli.transform.forms.algebra import call, multiply, thin
from gradcli.transform.forms.matrices import rebuilt
from gradcli.transform.forms.terms import Form, common_sizes, ones


def _goes_by_entry(term: Form) -> bool:
    return term.head in ("+", "*", "**") or (term.head in GATES and GATES[term.head].elementwise)


def _in_branch(term: Form, condition: Form, side: int) -> Form:
    if term.head == "where" and term.parts[0] == condition:
        return _in_branch(term.parts[side], condition, side)
    if not _goes_by_entry(term):
        return term
    parts = [_in_branch(part, condition, side) for part in term.parts]
    return call(term.head, *parts) if term.head in GATES else rebuilt(term, parts)


def where(condition: Form, chosen: Form, other: Form) -> Form:
    """A choice whose branches do not ask its question again."""
    sizes = common_sizes([condition, chosen, other])
    chosen, other = _in_branch(chosen, condition, 1), _in_branch(other, condition, 2)
    if condition.sizes == sizes:  # it spreads the branches by itself
        chosen, other = thin(chosen), thin(other)
    choice = chosen if chosen == other else call("where", condition, chosen, other)
    return multiply(choice, ones(sizes))


def by_cases(term: Form) -> Iterator[Form]:
    """A sum or a product as one choice, for each condition among its factors."""
    factors = (factor for part in term.split("+") for factor in part.split("*"))
    for condition in dict.fromkeys(each.parts[0] for each in factors if each.head == "where"):
        yield where(condition, term, term)
