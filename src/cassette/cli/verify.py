"""`cassette verify`: asks the provider whether the tapes still tell the truth."""

import os
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from cassette.cli import EXIT_CANNOT_RUN, options
from cassette.cli.reading import load
from cassette.errors import CassetteError
from cassette.formats.foreign import with_response_type
from cassette.http.messages import Record
from cassette.redact import Redactor
from cassette.redact.redactor import mask_all
from cassette.render.money import hint_at_prices
from cassette.render.output import count, print_json, say, warn
from cassette.render.progress import track
from cassette.render.verify import print_markdown, print_table
from cassette.store.credentials import run_redactor
from cassette.values.paths import parse_path
from cassette.verify.destinations import Destinations
from cassette.verify.drift import Tolerance
from cassette.verify.plan import Budget, Plan, Scope, make_plan
from cassette.verify.report import VerifyReport, report_of
from cassette.views.listing import ListFilter, list_call, mentions
from cassette.views.prices import INSTALL_PRICES, has_prices
from cassette.views.transcript import call_transcript

if TYPE_CHECKING:
    from cassette.verify.sending import Sender

EXAMPLE = "cassette verify tape.yaml --dry-run"


def command(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Tapes, or folders of them.")],
    upstream: Annotated[
        list[str] | None,
        Option(
            "--upstream",
            metavar="[NAME=]URL",
            help="Send NAME's calls, or all others, here. Their keys go with them.",
        ),
    ] = None,
    model: Annotated[
        str, Option("--model", metavar="NAME", help="Ask this model in the recorded one's place.")
    ] = "",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Send nothing, and give the calls, tokens and cost.")
    ] = False,
    min_similarity: Annotated[
        float,
        Option(
            "--min-similarity",
            metavar="X",
            min=0,
            max=1,
            help="Count wording and values that are less alike than this as drift.",
        ),
    ] = 0,
    ignore: options.Ignore = None,
    only_model: Annotated[
        list[str] | None,
        Option(
            "--only-model", metavar="TEXT", help="Only recorded models with this in their name."
        ),
    ] = None,
    url: Annotated[str, Option("--url", metavar="TEXT", help="Only URLs with this in them.")] = "",
    grep: Annotated[
        str, Option("--grep", metavar="TEXT", help="Only calls in which this is said, in any case.")
    ] = "",
    call: Annotated[
        list[int] | None, Option("--call", metavar="N", min=0, help="Only call N of each tape.")
    ] = None,
    sample: Annotated[
        int | None, Option("--sample", metavar="N", min=1, help="Send only N of the calls.")
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", help="Which sample to take.")] = 0,
    max_cost: Annotated[
        float | None,
        Option(
            "--max-cost",
            metavar="USD",
            min=0,
            help="Send no call that is expected to take the run's cost past this.",
        ),
    ] = None,
    side_effects: Annotated[
        bool, Option("--side-effects", help="Also send calls for which the provider may run tools.")
    ] = False,
    server_state: Annotated[
        bool, Option("--server-state", help="Also try calls that need a stored response or file.")
    ] = False,
    jobs: Annotated[
        int, Option("--jobs", metavar="N", min=1, help="Calls at a time, for each provider.")
    ] = 4,
    rate: Annotated[
        int | None, Option("--rate", metavar="N", min=1, help="Calls a minute, for each provider.")
    ] = None,
    timeout: Annotated[
        int, Option("--timeout", metavar="SECONDS", min=1, help="How long one call may take.")
    ] = 600,
    redact: options.Redact = None,
    keep: options.Keep = None,
    output_format: Annotated[
        Literal["table", "json", "markdown"],
        Option("--format", help="A table, one JSON report, or a pull request comment."),
    ] = "table",
) -> None:
    """Send recorded calls to the provider again, and report drift.

    This costs money, and takes keys from the environment. Another status, tool, argument name,
    finish reason or shape is drift. Other wording is shown with its similarity. No tape is changed.
    """
    if max_cost is not None and not has_prices():
        raise CassetteError(f"--max-cost needs prices: {INSTALL_PRICES}")
    tolerance = Tolerance(min_similarity, tuple(map(parse_path, ignore or ())))
    destinations = Destinations(upstream or (), os.environ)
    redactor = run_redactor(redact, keep)
    # The redactor learns the keys, which a provider may quote in an error.
    redactor.headers(tuple(("x-api-key", key) for key in destinations.keys))
    wanted = ListFilter(only_model or [], [], url)

    calls = []
    for stored, masked in _calls(sources, redactor):
        if call and stored.index not in call:
            continue
        if grep and not mentions(call_transcript(masked), grep):
            continue
        if wanted.accepts(list_call(masked)):
            calls.append((stored, masked))
    if not calls:
        raise CassetteError("no call passes the filters; `cassette show` lists them all")

    scope = Scope(model, side_effects, server_state, dry_run, sample, seed)
    plan = make_plan(calls, destinations, scope)
    budget = Budget(max_cost)
    try:
        if dry_run:
            _rehearse(plan, budget)
        else:
            from cassette.verify.sending import Pace, Sender

            _send(plan, Sender(Pace(jobs, rate, timeout), budget, tolerance, redactor))
    finally:
        # What has been paid for is reported, even after Ctrl-C.
        report = report_of(plan.results)
        _print(report, output_format)

    if report.status == "drift":
        raise typer.Exit(options.EXIT_FOUND)
    if report.status == "error":
        raise typer.Exit(EXIT_CANNOT_RUN)
    if report.status == "skipped" and not dry_run:
        if plan.blocked:
            raise CassetteError("no call could be sent, for want of a key or an --upstream")
        warn("every call was skipped, so nothing is verified")


def _calls(paths: list[str], redactor: Redactor) -> list[tuple[Record, Record]]:
    """Each recorded call as it is stored, and as a report may show it."""
    sources = load(paths)
    for fixtures in sources.fixture_files:
        warn(f"{fixtures.file}: passed over, as fixtures hold no requests to send")
    records = list(map(with_response_type, sources.records))
    if not records:
        raise CassetteError("found no recorded call there")
    masked = mask_all(track(records, "Masking", len(records)), redactor.record)
    return list(zip(records, masked, strict=True))


def _rehearse(plan: Plan, budget: Budget) -> None:
    admitted = [check for check in plan.checks if budget.admits(check.result)]
    unset = {check.destination.variable for check in admitted if check.destination.lacks_key}
    for variable in sorted(unset):
        warn(f"{variable} is not set, so a run would skip the calls that need it")


def _send(plan: Plan, sender: "Sender") -> None:
    if not plan.checks:
        return
    origins = sorted({check.destination.request.origin for check in plan.checks})
    say(f"Verifying {count(len(plan.checks), 'call')} against {', '.join(origins)}")
    progress = partial(track, description="Verifying", total=len(plan.checks))
    try:
        sender.send(plan.checks, progress)
    finally:
        for result in plan.results:
            if result.status == "planned":
                result.give_up("error", "the run was interrupted")


def _print(report: VerifyReport, output_format: str) -> None:
    if output_format == "json":
        print_json([report])
    elif output_format == "markdown":
        print_markdown(report)
    else:
        print_table(report)
    if report.totals.input_tokens:
        hint_at_prices()
