"""`cassette snapshot`: write out all that an existing store holds, for `cassette diff`."""

from typing import Annotated

from typer import Argument, Option

from cassette.render.output import count, say, warn
from cassette.render.progress import track

EXAMPLE = "cassette snapshot adk:sqlite:///sessions.db -o before"


def command(
    backend: Annotated[
        str,
        Argument(
            metavar="BACKEND",
            help="trpc:, adk:, agents: or langgraph: and then a SQL URL, a Redis URL or $VARIABLE.",
        ),
    ],
    folder: Annotated[
        str, Option("--output", "-o", metavar="DIR", help="A new or empty folder for the files.")
    ],
    apps: Annotated[
        list[str] | None, Option("--app", metavar="NAME", help="Only this app's sessions.")
    ] = None,
) -> None:
    """Write out every session or thread of a store.

    Nothing is written to the store. To check a migration, take a snapshot of each side and compare
    the folders with `cassette diff --exact`. The files are not masked, and only you can read them.
    """
    from cassette.parity.specs import parse_specs
    from cassette.parity.stores.folder import snapshot_store

    [spec], _ = parse_specs([backend])
    counts, left_out_memory = snapshot_store(spec, apps or [], folder, track)
    written = " and ".join(count(number, kind) for kind, number in counts.items())
    say(f"wrote {written} to {folder}, unmasked and readable only by you")
    if left_out_memory:
        warn("the store also holds long-term memory, which a snapshot leaves out")
