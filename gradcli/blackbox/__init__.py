"""Verdicts on gradients written in Python, which can be run but not read.

subject = subject_at(load_target("layers.py:affine_forward"), values, shapes)
subject = Subject.from_function(f, grad, args)
report = check_subject(subject)
"""

from gradcli.blackbox.check import check_subject
from gradcli.blackbox.loading import load_target
from gradcli.blackbox.points import subject_at
from gradcli.blackbox.subject import Subject

__all__ = ["Subject", "check_subject", "load_target", "subject_at"]
