"""The verdict on an answer, which is that on a source with the answer for its backward lines."""

from dataclasses import replace

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.graph.nodes import ancestors
from gradcli.workflows.answers.sheet import Sheet
from gradcli.workflows.sources import SourceCheck, check_source
from gradcli.workflows.sources.shape_search import chosen_note, shapes_text, with_shapes


def check_answer(
    formula: str, answer: str, point: Point, file: str, points: int
) -> tuple[Sheet, SourceCheck]:
    formula, answer = (text.replace("\r\n", "\n") for text in (formula, answer))
    sheet = Sheet(formula, answer, point, file)
    with sheet.pointing_home():
        try:
            program, shapes = with_shapes(sheet.text, sheet.point, "")
        except GradError:
            # With the formula's own shapes, all its inputs are known, so `2xy` has one reading.
            shapes, sheet.guessed_shapes = sheet.own_shapes, shapes_text(sheet.own_shapes)
            drawn = {node.name: node.shape for node in sheet.program.drawn}
            sheet.point = replace(sheet.point, shapes=point.shapes | drawn)
            program, _ = with_shapes(sheet.text, sheet.point, "")
        lines = ancestors(line.node for line in program.backward)
        if program.upstream and program.upstream not in lines:
            raise GradError(
                f"the formula gives an array of shape {program.output.shape}, and a gradient is "
                "that of one number: put sum(...) around it, or use the upstream gradient dout in "
                "the answer"
            )
        sheet.point = replace(sheet.point, shapes=sheet.point.shapes | shapes)
        found = check_source(sheet.text, sheet.point, "", points)
    given = [node.name for node in program.wrt if node not in program.drawn and not node.shape]
    if given and found.status == "pass" and not points:
        found.notes.append(
            f"Checked only at the given {', '.join(given)}; --points 5 tries others."
        )
    if shapes:
        found.notes.insert(0, chosen_note(shapes))
    return sheet, found
