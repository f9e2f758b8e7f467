"""Many inputs of a source share their directions."""

from gradcli.core.point import Point
from gradcli.workflows.sources import check_source


def test_only_the_wrong_inputs_of_many_fail():
    names = [f"w{i}" for i in range(300)]
    wrong = set(names[::7])
    forward = ["s = 0", *(f"s = s + sin({name})" for name in names), "backward(s)"]
    backward = [f"d{name} = {1 + (name in wrong)}*cos({name})" for name in names]
    found = check_source("\n".join(forward + backward), Point())
    assert {name for name, check in found.checks.items() if check.status == "fail"} == wrong
