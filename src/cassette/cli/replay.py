from typing import Annotated

import typer
from typer import Option

from cassette.cli import options, serving
from cassette.core.tape import Request
from cassette.core.upstreams import Upstreams
from cassette.playback.deck import Deck
from cassette.player import Player
from cassette.redact import Redactor
from cassette.render.summaries import replay_summary, unused_lines
from cassette.server.pipeline import Pipeline
from cassette.store.misses import MissesFile

EXAMPLE = "cassette replay tape.yaml -- python agent.py"


def command(
    context: typer.Context,
    paths: options.SourcePaths,
    no_repeat: options.NoRepeat = False,
    fail_unused: Annotated[
        bool, Option("--fail-unused", help="Exit 1 if a recording was never played.")
    ] = False,
    speed: Annotated[
        float, Option("--speed", min=0, metavar="X", help="1 is the recorded pace; 0 is at once.")
    ] = 0,
    misses: Annotated[
        str | None,
        Option("--misses", metavar="FILE", help="Save the requests that miss, for diagnose."),
    ] = None,
    policy: options.MatchPolicy = "exact",
    key: options.Key = None,
    ignore: options.Ignore = None,
    mask: options.Mask = None,
    strict_turn_index: options.StrictTurnIndex = False,
    upstream: options.UpstreamSpecs = None,
    redact: options.Redact = None,
    keep: options.Keep = None,
    host: serving.Host = serving.DEFAULT_HOST,
    port: serving.Port = serving.DEFAULT_PORT,
    quiet: serving.Quiet = False,
    passed: serving.Pass = None,
    ca_dir: serving.CaDir = None,
    token: serving.Token = "",
    allow_host: serving.AllowHost = None,
    allow_origin: serving.AllowOrigin = None,
) -> None:
    """Serve tapes and fixtures offline. Never opens an outward connection.

    With a command after --, runs it against the server. Without one, prints the base URL and
    serves until it is stopped. Exits 1 if any request missed.
    """
    server = serving.Serving(
        context.obj, host, port, quiet, passed, ca_dir, token, allow_host, allow_origin
    )
    upstreams = Upstreams(upstream or ())
    sources = options.load(paths)
    redactor = Redactor(redact or (), keep or ())
    rules = options.rules_from(policy, key, ignore, mask)
    deck = Deck(sources.records, rules, redactor, repeat=not no_repeat)
    player = Player(deck, speed=speed)
    with server.bind() as bound:
        saved = MissesFile(misses, sources.files, deck.view.headers) if misses else None

        def on_miss(request: Request, _: str) -> None:
            if saved:
                saved.add(redactor.for_matching(request))

        pipeline = Pipeline(player, upstreams, server.report, on_miss=on_miss)
        status = server.run(bound, pipeline, upstreams)
    unused = deck.unused()
    if fail_unused:
        for line in unused_lines(unused):
            server.report(line)
    server.report(replay_summary(player.tally, unused))
    found = player.tally["miss"] or player.tally["exhausted"] or (fail_unused and unused)
    raise typer.Exit(status or (options.EXIT_FOUND if found else 0))
