"""The command line that puts an MCP stdio server's calls on the tape of the run around it."""

import os
import sys
from typing import Any


def stdio_server(command: str, *args: str, name: str = "") -> dict[str, Any]:
    """The `command` and `args` to give an MCP client in place of these.

    Outside a run of cassette, they are the same. `name` is the server's on the tape.

        StdioServerParameters(**cassette.stdio_server("python", "server.py"))
    """
    url = os.environ.get("CASSETTE_URL")
    if not url:
        return {"command": command, "args": list(args)}
    stand_in = ["-m", "cassette.cli.stand_in", url, name]
    return {"command": sys.executable, "args": [*stand_in, command, *args]}
