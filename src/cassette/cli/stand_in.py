"""What `cassette.stdio_server` starts: `python -m cassette.cli.stand_in URL NAME COMMAND...`.

It is `cassette stdio` without Typer, whose import is most of the wait in each test with a server.
"""

from cassette.cli.main import exit_after
from cassette.launch.stdio import stand_in_for

_EXIT_INTERRUPTED = 130


def _run(args: list[str]) -> int:
    url, name, *command = args
    try:
        return stand_in_for(command, url, name)
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED


if __name__ == "__main__":
    exit_after(_run)
