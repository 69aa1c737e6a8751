"""`cassette parity`: play cases through agent backends, and compare what each has stored."""

import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from cassette.cli.options import EXIT_FOUND, Format
from cassette.errors import CassetteError, did_you_mean
from cassette.render.output import count, print_json, say
from cassette.render.progress import track

if TYPE_CHECKING:
    from cassette.parity.report import ParityReport
    from cassette.parity.scripts import Script
    from cassette.parity.specs import Spec

EXAMPLE = "cassette parity cases.jsonl --backend trpc:memory --backend trpc:sqlite:///s.db"


def command(
    files: Annotated[
        list[str] | None,
        Argument(
            metavar="CASES...",
            help="Files of cases, snapshots or exports. Without any, a built-in suite runs.",
        ),
    ] = None,
    backends: Annotated[
        list[str] | None,
        Option(
            "--backend",
            metavar="SPEC",
            help="trpc:, adk:, agents: or langgraph: and then `memory`, a SQL URL, a Redis URL or "
            "$VARIABLE; or your own module:factory. The first is the reference. Without any, the "
            "installed framework's in-memory service meets a temporary SQLite file.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None, Option("--case", metavar="CASE", help="Play this case; skip the rest.")
    ] = None,
    known_drift: Annotated[
        list[str] | None,
        Option(
            "--known-drift",
            metavar="CASE[:FAULT][@BACKEND]",
            help="Report this one fault without failing, and fail once it is gone.",
        ),
    ] = None,
    reopen: Annotated[
        bool, Option("--reopen", help="Read back through a new service object.")
    ] = False,
    save: Annotated[
        str | None,
        Option("--save", metavar="DIR", help="Write DIR/BACKEND/CASE.json, for `cassette diff`."),
    ] = None,
    self_test: Annotated[
        bool,
        Option("--self-test", help="Inject faults, and print detection and false-alarm rates."),
    ] = False,
    explore: Annotated[
        int | None,
        Option(
            "--explore",
            metavar="N",
            min=1,
            help="Generate N trajectories, and print each divergence as a minimal case.",
        ),
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="S", help="The seed of --explore.")] = 0,
    timeout: Annotated[
        float,
        Option("--timeout", metavar="SECONDS", min=0.001, help="The limit for an async operation."),
    ] = 30,
    output: Format = "table",
) -> None:
    """Play cases through agent backends, and say which is wrong.

    Compares what each backend has stored with the others, and with what the case wrote.
    Each case writes under a fresh app name, and removes what it wrote.
    """
    from cassette.parity.cases import read_scripts
    from cassette.parity.connections import connected
    from cassette.parity.drift import apply_drift, parse_drift
    from cassette.parity.report import report_of
    from cassette.parity.runs import ParityRun, save_snapshots
    from cassette.parity.specs import parse_specs

    specs, skipped = parse_specs(backends or [])
    scripts = []
    if files:
        _refuse_urls(files)
        scripts = read_scripts(files)
    elif not explore:
        scripts = _built_in(specs, only or [])
    case_ids = [script.case.case_id for script in scripts]
    drifts = []
    if scripts:
        _check_names(only or [], case_ids)
        drifts = [parse_drift(typed, case_ids) for typed in known_drift or []]
    if explore and find_spec("hypothesis") is None:
        raise CassetteError("--explore needs Hypothesis; run `pip install hypothesis`")

    with connected(specs, timeout) as connections:
        run = ParityRun(connections, reopen, track)
        played_cases = run.play_cases(scripts, only or [])
        exploration = None
        if explore:
            from cassette.parity.explore import explore as search

            exploration, found = search(run, explore, seed)
            played_cases += found
        settings = {connection.spec.label: connection.settings for connection in connections}
        report = report_of(settings, skipped, [played_case.result for played_case in played_cases])
        apply_drift(report, drifts, [connection.spec for connection in connections])
        if exploration:
            report.exploration = exploration
        if self_test:
            from cassette.parity.selftest import self_test as inject_faults

            report.self_test = inject_faults(run, played_cases)
    if save is not None:
        saved = save_snapshots(save, played_cases)
        say(f"saved {count(saved, 'snapshot')} in {save}")

    from cassette.parity.masking import mask_report
    from cassette.store.credentials import run_redactor

    redactor = run_redactor()
    for script in scripts:
        redactor.learn_from_document(script.case)
    mask_report(report, redactor)
    if output == "json":
        print_json([report])
    else:
        _print(report, [connection.spec.short_name for connection in connections], bool(scripts))
    if report.is_empty:
        raise CassetteError("no case was played on every backend; give cases that they all support")
    if report.failed:
        raise Exit(EXIT_FOUND)


def _refuse_urls(files: list[str]) -> None:
    from cassette.redact.passwords import masked_spec

    for file in files:
        if "://" in file:
            raise CassetteError(
                f"{masked_spec(file)} is no file; put --backend before each backend"
            )


def _built_in(specs: "list[Spec]", only: list[str]) -> "list[Script]":
    """The built-in cases for these backends."""
    from cassette.parity.databases import is_redis
    from cassette.parity.graphs.suite import GRAPH_SUITE
    from cassette.parity.scripts import script_of
    from cassette.parity.specs import default_family
    from cassette.parity.suite import SUITE, THOUSAND_EVENTS

    families: set[str | None] = {spec.family for spec in specs} or {default_family()}
    has_redis = any(spec.is_framework and is_redis(spec.target) for spec in specs)
    cases = []
    if families != {"langgraph"}:
        cases += SUITE
        if not has_redis or THOUSAND_EVENTS.case_id in only:
            cases.append(THOUSAND_EVENTS)
    if "langgraph" in families:
        cases += GRAPH_SUITE
    return list(map(script_of, cases))


def _check_names(names: list[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise CassetteError(f"--case: no case is named `{name}`{did_you_mean(name, known)}")


def _print(report: "ParityReport", short_names: list[str], has_cases: bool) -> None:
    from cassette.render.parity import print_exploration, print_parity, print_self_test

    if report.self_test:
        print_self_test(report.self_test)
    elif report.cases:
        # Exploring alone leaves only cases on stdout, ready to be appended to a file.
        with redirect_stdout(sys.stdout if has_cases else sys.stderr):
            print_parity(report, short_names)
    if report.exploration:
        print_exploration(report.exploration)
