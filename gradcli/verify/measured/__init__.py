"""The judge that has measurements only, for Python code, which can be run but not read.

subject, report = check_at_points(load_target("layers.py:affine_forward"), values, shapes)
report = check_subject(Subject.of(function_target(f, grad), args))
"""

from gradcli.verify.measured.gradients import check_subject
from gradcli.verify.measured.guesswork.points import check_at_points

__all__ = ["check_at_points", "check_subject"]
