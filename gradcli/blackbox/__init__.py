"""Verdicts on gradients written in Python, which can be run but not read.

subject, report = check_at_points(load_target("layers.py:affine_forward"), values, shapes)
report = check_subject(Subject.from_function(f, grad, args))
"""

from gradcli.blackbox.check import check_subject
from gradcli.blackbox.loading import load_target
from gradcli.blackbox.subject import Subject
from gradcli.blackbox.survey import check_at_points

__all__ = ["Subject", "check_at_points", "check_subject", "load_target"]
