"""The rules' docstrings as `--explain` prints them, which is also the manual's rule reference."""

import sys

from cassette.lint.registry import ALL, RULES, Rule, load_rule
from cassette.render.output import console


def print_manual(name: str) -> None:
    """A terminal gets the entry laid out for its width, and a pipe gets the Markdown."""
    if sys.stdout.isatty():
        from rich.markdown import Markdown

        console().print(Markdown(manual_of(name)))
    else:
        print(manual_of(name), end="")


def manual_of(name: str) -> str:
    """The entry of one rule, or of `all`, in Markdown that also reads well as plain text."""
    if name == ALL:
        return "\n".join(_entry(load_rule(rule)) for rule in RULES)
    return _entry(load_rule(name))


def _entry(rule: Rule) -> str:
    if rule.by_default:
        state = "on by default"
    else:
        state = f"off by default (`--extend-select {rule.name}`)"
    return f"### {rule.name}\n\n{rule.manual}\n\nSeverity: {rule.severity}; {state}.\n"
