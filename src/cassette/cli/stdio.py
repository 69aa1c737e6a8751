"""`cassette stdio`: puts an MCP stdio server's calls on the tape of the run around it."""

import os
from typing import Annotated

import typer
from typer import Option

from cassette.errors import CassetteError
from cassette.launch.stdio import stand_in_for

EXAMPLE = 'cassette stdio --url "$CASSETTE_URL" -- python mcp_server.py'


def command(
    context: typer.Context,
    url: Annotated[
        str,
        Option("--url", envvar="CASSETTE_URL", metavar="URL", help="The base URL of the run."),
    ] = "",
    name: Annotated[
        str,
        Option("--name", metavar="NAME", help="The server's name on the tape; else its command's."),
    ] = "",
) -> None:
    """Put an MCP stdio server on a wrapped run's or a test's tape.

    Give the server's command after --. Its calls go on the same tape as the model's, and a replay
    never starts it. MCP's SDKs do not pass $CASSETTE_URL on, so give it as --url. With no URL,
    the server runs as it would without cassette.
    """
    server = context.obj
    if not server:
        raise CassetteError("give the server's command after --")
    if not url:
        try:
            os.execvp(server[0], server)
        except OSError as error:
            raise CassetteError(f"cannot run {server[0]}: {error.strerror}") from None
    raise typer.Exit(stand_in_for(server, url, name))
