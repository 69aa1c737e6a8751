"""A run's causes as lines of text: each cause once, with its cure, within one screen."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from cassette.matching.diagnosis import Diagnosis
from cassette.matching.grouping import (
    NO_FIXTURE,
    AlikeCalls,
    CauseGroup,
    CauseTally,
    Flag,
    Reason,
    flags_of,
)
from cassette.matching.varying import NOUNS
from cassette.render.output import count

# Words a cure for one entry point.
Spell = Callable[[list[Flag]], str]

_MOST_CAUSES = 5
_MOST_REASONS = 2


def as_flags(cure: list[Flag]) -> str:
    """A cure for the command line."""
    return shlex.join(word for flag in cure for word in flag)


def as_marker(cure: list[Flag]) -> str:
    """A cure for pytest."""
    values: defaultdict[str, list[str]] = defaultdict(list)
    for flag, value in cure:
        values[flag.removeprefix("--")].append(value)
    arguments = []
    for name, given in values.items():
        argument = given[0] if len(given) == 1 else given
        arguments.append(f"{name}={argument!r}")
    return f"@pytest.mark.cassette({', '.join(arguments)})"


def for_pytest(diagnosis: Diagnosis) -> Diagnosis:
    """The diagnosis with pytest's flag and marker in its hint, in place of the command line's."""
    hint = diagnosis.hint.replace("`cassette record`", "`pytest --cassette-record`")
    flags = shlex.join(diagnosis.cure)
    if flags:
        hint = hint.removesuffix(flags) + as_marker(flags_of(diagnosis))
    return replace(diagnosis, hint=hint)


def miss_lines(
    missed: list[AlikeCalls],
    accept_with: str = "cassette accept",
    record_with: str = "cassette record",
    spell: Spell = as_flags,
) -> Iterator[str]:
    """Why calls missed, and the commands that bring the tapes up to date."""
    if not missed:
        return
    groups = _groups(missed)
    yield "Missed:"
    yield from cause_lines(groups, spell)
    if accept_with and any(group.editable for group in groups):
        yield f"If the edit is meant, `{accept_with}` keeps the old replies, offline."
    if any(group.reasons != [NO_FIXTURE] for group in groups):
        yield f"`{record_with}` gets new replies for the calls that missed."


def accepted_lines(accepted: list[AlikeCalls], spell: Spell = as_flags) -> Iterator[str]:
    if accepted:
        yield "Accepted:"
        yield from cause_lines(_groups(accepted), spell, lasting_cures=False)


def recorded_lines(
    recorded: list[AlikeCalls], varying: dict[str, str], spell: Spell = as_flags
) -> Iterator[str]:
    """Why calls were paid for. `varying` has a place for each mask that new calls may need."""
    if not recorded:
        return
    groups = _groups(recorded)
    yield "New calls:"
    yield from cause_lines(groups, spell, lasting_cures=False)
    told = {flag for group in groups[:_MOST_CAUSES] if _varies(group) for flag in group.cure}
    for mask, where in varying.items():
        flag = ("--mask", mask)
        if flag not in told:
            yield f"{where} holds a {NOUNS[mask]}; if it differs next time, add: {spell([flag])}"


def _groups(entries: list[AlikeCalls]) -> list[CauseGroup]:
    tally = CauseTally()
    tally.merge(entries)
    return tally.groups()


def _varies(group: CauseGroup) -> bool:
    return any(reason.volatile for reason in group.reasons)


def cause_lines(
    groups: list[CauseGroup], spell: Spell = as_flags, *, lasting_cures: bool = True
) -> Iterator[str]:
    """The widest causes. Without `lasting_cures`, only a value that varies is given its cure."""
    for group in groups[:_MOST_CAUSES]:
        yield f"{_extent(group)}: {_told(group.reasons)}"
        if group.example:
            yield f"  such as {group.example}"
        elif group.tests:
            yield f"  such as {group.tests[0]}"
        if not group.cure:
            continue
        if _varies(group):
            yield f"  it will differ again on the next run, so add: {spell(group.cure)}"
        elif lasting_cures:
            yield f"  to replay in spite of it, add: {spell(group.cure)}"
    others = groups[_MOST_CAUSES:]
    if others:
        most = count(others[0].calls, "call")
        yield f"and {count(len(others), 'other cause')}, none of more than {most}"


def _extent(group: CauseGroup) -> str:
    calls = count(group.calls, "call")
    if group.tests:
        return f"{calls} in {count(len(group.tests), 'test')}"
    return calls


def _told(reasons: list[Reason]) -> str:
    parts = [_reason_text(reason) for reason in reasons[:_MOST_REASONS]]
    if len(reasons) > _MOST_REASONS:
        parts.append(f"and {len(reasons) - _MOST_REASONS:,} more")
    return "; ".join(parts)


def _reason_text(reason: Reason) -> str:
    if reason.volatile:
        return f"{reason.place}, a date, time or generated id"
    if reason.change:
        return f"{reason.place}, {reason.change}"
    return reason.place
