"""A module a rule, named for the fault. Its docstring is its manual entry.

Each has a `SEVERITY`, and a `check` that takes what its list in `lint.registry` says.
"""
