"""Finds and calls the user's Python code, whatever its convention. Nothing here judges it.

`conventions/` says how code is called, and `parameters/` which gradient is for which value.
A `Target` is code in any convention, and a `Subject` is a target with its arguments.
"""

from gradcli.adapters.conventions.functions import function_target
from gradcli.adapters.conventions.layers import layer_target
from gradcli.adapters.loading import load_target
from gradcli.adapters.subject import Subject

__all__ = ["Subject", "function_target", "layer_target", "load_target"]
