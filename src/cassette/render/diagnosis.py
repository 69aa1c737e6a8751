"""Diagnoses as tables: the verdict, the nearest recordings, and the cure."""

from collections.abc import Iterable

from msgspec import UNSET
from rich import box
from rich.table import Table
from rich.text import Text

from cassette.core.diagnosis import Candidate, Diagnosis, Difference, Match
from cassette.core.errors import place
from cassette.core.phrases import is_text_change, shortened
from cassette.core.tape import Request
from cassette.core.values import Json, canonical_bytes
from cassette.core.words import likeness, marked, word_changes
from cassette.render.output import console, count, visible

_STATUS_STYLES = {"hit": "bold green", "miss": "bold red", "exhausted": "bold yellow"}
_SPAN_STYLES = {"same": "", "gap": "dim", "old": "red", "new": "bold green"}
_TURN_RULES = ("strict", "relaxed")
# On a terminal only. Elsewhere nothing is cut.
_LONGEST_VALUE = 400
_MOST_ROWS = 12
_MOST_ROWS_OF_OTHERS = 3


def print_diagnoses(judged: Iterable[tuple[Request, Diagnosis]]) -> None:
    out = console()
    for number, (request, diagnosis) in enumerate(judged):
        if number:
            out.print()
        out.print(_verdict(request, diagnosis))
        of_fixtures = diagnosis.policy in _TURN_RULES
        if diagnosis.match and of_fixtures:
            out.print(_winner(diagnosis.match))
        for rank, candidate in enumerate(diagnosis.candidates):
            out.print()
            out.print(_heading(candidate, rank, diagnosis))
            most = _MOST_ROWS_OF_OTHERS if rank else _MOST_ROWS
            if candidate.differences:
                out.print(_table(candidate.differences, most if out.is_terminal else None))
        if diagnosis.candidates:
            out.print()
        # Left to the terminal to wrap, so that the flag can be copied in one piece.
        out.print(Text(visible(diagnosis.hint)), soft_wrap=True)


def _verdict(request: Request, diagnosis: Diagnosis) -> Text:
    asked = f"{request.method} {request.via or request.url}" if request.path else "on every route"
    scope = f"policy {diagnosis.policy}, {count(diagnosis.total, 'record')}"
    if diagnosis.policy in _TURN_RULES:
        asked = asked if request.path else "a bare body"
        scope = f"{diagnosis.policy} turn rule, {count(diagnosis.total, 'fixture')}"
    return Text.assemble(
        (diagnosis.status, _STATUS_STYLES[diagnosis.status]),
        f"  {visible(asked)}  ",
        (scope, "dim"),
    )


def _winner(match: Match) -> Text:
    relaxed = "; turn_index_relaxed" if match.turn_index_relaxed else ""
    return Text.assemble(
        ("served ", "bold"),
        (visible(place(match.file, match.line)), "cyan"),
        (f"  #{match.index}, matched by {match.matched_by}{relaxed}", "dim"),
    )


def _heading(candidate: Candidate, rank: int, diagnosis: Diagnosis) -> Text:
    about = ", ".join(filter(None, (f"#{candidate.index}", candidate.provider, candidate.model)))
    label = "nearest" if diagnosis.status == "miss" and not rank else f"{rank + 1}."
    if diagnosis.status == "hit" and diagnosis.policy in _TURN_RULES:
        label = "lost"
    return Text.assemble(
        (f"{label} ", "bold"),
        (visible(place(candidate.file, candidate.line)), "cyan"),
        (f"  {visible(about)}", "dim"),
        f"  {visible(candidate.why)}" if candidate.why else "",
    )


def _table(differences: list[Difference], most: int | None) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("path", overflow="fold")
    table.add_column("cause", style="yellow", no_wrap=True)
    table.add_column("change", overflow="fold")
    for difference in differences[:most]:
        where = Text(visible(difference.path))
        if difference.about:
            where.append(f"\n{difference.about}", "dim")
        table.add_row(where, difference.cause, _change(difference, cut=most is not None))
    if most is not None and len(differences) > most:
        table.add_row(Text(f"and {len(differences) - most} more", "dim"))
    return table


def _change(difference: Difference, *, cut: bool) -> Text:
    def shown(value: Json) -> str:
        text = canonical_bytes(value).decode()
        return visible(shortened(text, _LONGEST_VALUE) if cut else text)

    recorded, live = difference.recorded, difference.live
    if difference.cause == "reordered":
        return Text(f"the items at {shown(recorded)} are now at {shown(live)}")
    if difference.path.startswith("match.") and not _is_slip(difference):
        found = "none" if live is UNSET else shown(live)
        return Text.assemble(("wants ", "dim"), (shown(recorded), "red"), (", got ", "dim"), found)
    if recorded is UNSET:
        return Text.assemble(("only live: ", "dim"), (shown(live), "green"))
    if live is UNSET:
        return Text.assemble(("only recorded: ", "dim"), (shown(recorded), "red"))
    if not is_text_change(difference):
        return Text.assemble((shown(recorded), "red"), " → ", (shown(live), "green"))
    text = Text()
    for kind, words in word_changes(recorded, live):
        # The marks stay beside the colours: white space has no colour.
        plain = marked([(kind, shortened(words, _LONGEST_VALUE) if cut else words)])
        text.append(visible(plain).replace("\n", "\\n"), _SPAN_STYLES[kind])
    return text


def _is_slip(difference: Difference) -> bool:
    """Whether a fixture's text is close enough to the request's for changed words to help."""
    wanted, found = difference.recorded, difference.live
    return is_text_change(difference) and likeness(wanted.encode(), found.encode()) >= 0.5
