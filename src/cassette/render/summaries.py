"""The lines that end a recording or a replay."""

from collections import Counter
from collections.abc import Iterator

from cassette.errors import place
from cassette.fixtures.verdicts import where
from cassette.matching.phrases import brief
from cassette.redact import Redactor
from cassette.render.output import count
from cassette.session.summary import Spending, Summary, TapeChange
from cassette.values.paths import format_path

_MOST_LISTED = 10


def recording_line(summary: Summary, tape: TapeChange) -> str:
    parts = [f"{tape.recorded:,} recorded", f"{summary.outcomes['hit']:,} replayed"]
    extras = {
        "not kept": len(tape.calls) - tape.recorded,
        "failed": summary.failed,
        "unused": summary.unused,
        "pruned": tape.pruned,
    }
    parts += [f"{number:,} {what}" for what, number in extras.items() if number]
    return f"{tape.file}: {', '.join(parts)}"


def sent_again_lines(titles: Counter[str]) -> Iterator[str]:
    """The replayed MCP calls that were run once more, with whatever side effects they have."""
    if titles:
        calls = ", ".join(f"{title} ({number:,})" for title, number in titles.items())
        yield f"Sent again, to restore an MCP server's state: {calls}"


def spending_lines(spent: list[Spending]) -> Iterator[str]:
    """The tokens and the cost of new calls, if their replies have counted any."""
    input_tokens = sum(part.input_tokens for part in spent)
    output_tokens = sum(part.output_tokens for part in spent)
    if not (input_tokens or output_tokens):
        return

    from cassette.render.money import dollars
    from cassette.views.prices import INSTALL_PRICES, has_prices

    line = f"{input_tokens:,} tokens in, {output_tokens:,} out"
    costs = [part.cost_usd for part in spent if part.cost_usd is not None]
    unpriced = sum(part.unpriced for part in spent)
    if costs:
        line += f", {dollars(sum(costs))}"
    if not has_prices():
        line += f"; to see the cost: {INSTALL_PRICES}"
    elif unpriced:
        line += f"; the cost of {count(unpriced, 'call')} is not known"
    yield line


def why_held_back(tape: TapeChange) -> str:
    sentence = f"the old recordings stay, because {tape.held_back}."
    if tape.set_aside_in:
        sentence += f" The new calls are in {tape.set_aside_in}."
    return sentence


def where_backed_up(tape: TapeChange) -> str:
    return (
        f"the tape as it was is in {tape.backup}, in case this run did not make all its calls. "
        "Delete that file if it did."
    )


def replay_line(summary: Summary) -> str:
    outcomes = summary.outcomes
    parts = [
        count(outcomes["hit"], "hit"),
        count(outcomes["repeat"], "repeat"),
        count(outcomes["miss"], "miss", "misses"),
    ]
    extras = {"exhausted": outcomes["exhausted"], "refused": summary.failed}
    parts += [f"{number:,} {what}" for what, number in extras.items() if number]
    parts.append(f"{summary.unused:,} unused")
    return ", ".join(parts)


def unused_lines(summary: Summary, redactor: Redactor) -> Iterator[str]:
    records = summary.unused_records
    for record in records[:_MOST_LISTED]:
        request = record.request
        yield f"unused: {place(record.file, record.line)}: {request.method} {request.path}"
    if len(records) > _MOST_LISTED:
        yield f"unused: and {len(records) - _MOST_LISTED:,} more"
    for fixture in summary.unused_fixtures:
        yield f"unused: {where(fixture)}: {brief(redactor.json(fixture.match))}"
    for fake in summary.unused_fakes:
        yield f"unused: {place(fake.file, fake.line)}: {format_path(fake.at)}, of {fake.tool}"
