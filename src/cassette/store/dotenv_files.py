"""The variables in `.env` files, which programs load after they have started."""

import os
from functools import lru_cache

# In the order in which loaders let one override another. Tests load no production settings.
LOADED_IN_TESTS = (".env", ".env.development", ".env.test", ".env.local")


def variables_in(file: str) -> dict[str, str]:
    """The variables to which a file gives a value. One that cannot be read has none."""
    if not (os.access(file, os.R_OK) and os.path.isfile(file)):
        return {}
    return _read(os.path.abspath(file), os.stat(file).st_mtime_ns)


@lru_cache(maxsize=32)
def _read(file: str, modified: int) -> dict[str, str]:
    """`modified` is only there to outdate the cached result."""
    from dotenv.parser import parse_stream

    # Unlike `dotenv_values`, this logs no warning about a line that it cannot read.
    with open(file, encoding="utf-8-sig", errors="replace") as stream:
        return {line.key: line.value for line in parse_stream(stream) if line.key and line.value}
