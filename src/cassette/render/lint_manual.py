"""The rules' docstrings as `--explain` prints them, which is also the manual's rule reference."""

from cassette.lint.registry import ALL, RULES, Rule, load_rule


def manual_of(name: str) -> str:
    """Markdown that also reads well as plain text."""
    return "\n".join(_entry(load_rule(rule)) for rule in (RULES if name == ALL else [name]))


def _entry(rule: Rule) -> str:
    state = (
        "on by default" if rule.by_default else f"off by default (`--extend-select {rule.name}`)"
    )
    return f"### {rule.name}\n\n{rule.manual}\n\nSeverity: {rule.severity}; {state}.\n"
