"""`gradcli grad --format json`."""

from gradcli.core.report import GradReport, LoopReport
from gradcli.views.grad.matrices import matrices_json
from gradcli.views.json import SCHEMA, checks_json, dumps, plain


def _loop(loop: LoopReport) -> dict[str, object]:
    return {"rounds": loop.rounds, "lines": [line.code for line in loop.forward]}


def report_json(report: GradReport) -> str:
    stages = [
        {
            "number": stage.number,
            "name": stage.name,
            "code": stage.code,
            "shape": stage.value.shape,
            "value": plain(stage.value),
            "gradient": plain(stage.gradient),
            **({"loop": _loop(stage.loop)} if stage.loop else {}),
        }
        for stage in report.stages
    ]
    extras = {
        "drawn": {each.name: plain(each.value) for each in report.inputs if each.drawn},
        "dout": plain(report.upstream),
        "jacobians": {name: plain(matrix) for name, matrix in report.jacobians.items()},
        "closed_forms": report.closed_forms,
        "note": report.note,
        "reading": "\n".join(report.reading),
    }
    return dumps(
        {
            "schema": SCHEMA,
            "status": report.status,
            "value": plain(report.value),
            "code": report.code,
            "stages": stages,
            "gradients": checks_json(report.checks),
            "parameters": report.parameters,
            **matrices_json(report),
            **{key: extra for key, extra in extras.items() if extra not in (None, "", {})},
        }
    )
