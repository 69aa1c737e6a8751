"""A fixture excuses itself from rules with `"_lint_ignore": ["unreachable"]`."""

from cassette.fixtures.model import Fixture
from cassette.lint.registry import ALL

OPT_OUT = "_lint_ignore"


def excused_rules(fixture: Fixture) -> list[object]:
    """As written: one name stands for a list of one."""
    names = fixture.written.get(OPT_OUT, [])
    return names if isinstance(names, list) else [names]


def is_excused(fixture: Fixture, rule: str) -> bool:
    return OPT_OUT in fixture.written and any(n in (rule, ALL) for n in excused_rules(fixture))
