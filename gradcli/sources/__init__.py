"""Checks a source in the language: the user's own backward lines, or else the generated code."""

from gradcli.sources.check import check_source
from gradcli.sources.users import SourceCheck, TrueGradient

__all__ = ["SourceCheck", "TrueGradient", "check_source"]
