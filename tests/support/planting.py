"""Hands a program's gradient back as the user's own, first right and then wrong."""

import numpy as np

from gradcli.core.point import Point
from gradcli.workflows.sources import check_source


def plant_gradients(text, at, report, random):
    name = random.choice(list(report.checks))
    check = report.checks[name]
    if check.status != "pass" or check.symbolic is None:
        return

    def status(gradient):
        forward = text if " = " in text else f"f = {text}"
        output = forward.split("\n")[-1].partition(" ")[0]
        if report.upstream is not None:  # fixed numbers are the gradient for these weights only
            forward += f"\nweighted = sum({output}*np.array({report.upstream.tolist()}))"
            output = "weighted"
        source = f"{forward}\nbackward({output})\nd{name} = {gradient.tolist()}"
        return check_source(source, Point(at, wrt=(name,))).checks[name].status

    wrong = np.array(check.symbolic)
    index = tuple(map(random.randrange, wrong.shape))
    wrong[index] = wrong[index] * random.choice([1.0005, -1, 0, 0.5]) if wrong[index] else 1e-3
    case = f"{text} at {at}: d{name}{list(index)}"
    assert status(check.symbolic) == "pass", case
    if np.isfinite(wrong).all() and not 0 < abs(check.symbolic[index]) < 1e-300:
        assert status(wrong) == "fail", case
