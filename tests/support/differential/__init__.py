"""Writes seeded programs, and compares gradcli's value for each with the real library's.

dialects    NumPy, PyTorch and JAX: their modules, and how each runs
writer      a program that grows a statement at a time, each run as it is written
statements  Python's statements; add one as a template in TEMPLATES
blocks      loops, branches and containers
spellings   a call of any row of gradcli's tables; a new parameter's values go in ARGUMENTS
compare     one seed's outcome
emitted     the emitted function's value and gradients, at other numbers of steps too
"""
