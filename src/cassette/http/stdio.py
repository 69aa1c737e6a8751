"""What a stdio server's stand-in and a run agree on: their first lines, and the others' letters."""

from typing import NamedTuple

# The protocol that the stand-in asks a run's server to switch to.
UPGRADE = "cassette-stdio"

# To the run, a letter says whose line follows. From the run, it says whom the line is for.
CLIENT = b"c"
SERVER = b"s"
CLIENT_ENDED = b"C"
SERVER_ENDED = b"S"
FAILED = b"!"


class Introduction(NamedTuple):
    """The stand-in's first line, as JSON: how it would start the server.

    The run answers with the server's environment as JSON, or with FAILED and the cause.
    """

    command: list[str]
    folder: str
    environment: dict[str, str]
