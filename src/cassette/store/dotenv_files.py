"""The variables in `.env` files, which programs load after they have started."""

import json
import os
from functools import lru_cache
from io import StringIO
from pathlib import Path

# In the order in which loaders let one override another. Tests load no production settings.
LOADED_IN_TESTS = (".env", ".env.development", ".env.test", ".env.local")


def variables_in(file: str) -> dict[str, str]:
    """The variables to which a file gives a value. One that cannot be read has none."""
    return dict(assignments_in(file))


def assignments_in(file: str) -> list[tuple[str, str]]:
    """Each name and value of a file, also those that a later line overrides."""
    if not (os.access(file, os.R_OK) and os.path.isfile(file)):
        return []
    return _read(os.path.abspath(file), os.stat(file).st_mtime_ns)


@lru_cache(maxsize=32)
def _read(file: str, modified: int) -> list[tuple[str, str]]:
    """`modified` is only there to outdate the cached result."""
    from dotenv.parser import parse_stream

    data = Path(file).read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    # Unlike `dotenv_values`, this logs no warning about a line that it cannot read.
    lines = parse_stream(StringIO(text, newline=None))
    return [(line.key, line.value) for line in lines if line.key and line.value]
