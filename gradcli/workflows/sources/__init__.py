"""Checks a source in the language: the user's own backward lines, or else the generated code."""

from gradcli.workflows.sources.check import check_source
from gradcli.workflows.sources.users import SourceCheck, TrueGradient

__all__ = ["SourceCheck", "TrueGradient", "check_source"]
