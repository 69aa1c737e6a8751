"""The settings on a command line that are named like credentials, whatever they hold."""

import re
from collections.abc import Iterator

from cassette.redact import names

# Arguments are joined by a null, which none can hold. The look-ahead lets settings nest.
_OPTION = r"(?P<name>--?(?!no-)\w[\w.-]*)"
_SETTINGS = [
    re.compile(rf"(?<![^\0\s\"'?&;,{{=])(?=(?P<whole>{form}))")
    for form in (
        rf"{_OPTION}[\0=](?!--|\w+://)(?P<value>[^\0]*)",
        rf"{_OPTION} (?!--|\w+://)(?P<value>[^\0\s]*)",
        # As in a URL, in JSON, or after an option such as `-e` or `--header`.
        r"(?:-[\w-]+\0)?(?P<name>\w[\w.-]*)[\"']?[=:] *[\"']?(?:Bearer ?|Basic ?)?"
        r"(?P<value>[^\0\s\"'&]*)",
    )
]
_LOGIN = re.compile(r"(?<=://)[^\0\s/]*@")


def variables_of(command: list[str]) -> list[tuple[str, str]]:
    """Those settings and the URLs as names and values, to be searched as an environment is."""
    settings = _credential_settings("\0".join(command))
    named = [(found["name"], found["value"]) for found in settings]
    return named + [("", argument) for argument in command if "://" in argument]


def without_credentials(command: list[str]) -> list[str]:
    """A command less those settings and its URLs' logins, so that a dummy or none is as good."""
    text = "\0".join(command)
    left_out: set[int] = set()
    for found in _credential_settings(text):
        left_out.update(range(*found.span("whole")))
    kept = "".join(character for at, character in enumerate(text) if at not in left_out)
    return _LOGIN.sub("", kept).split("\0")


def _credential_settings(text: str) -> Iterator[re.Match[str]]:
    for pattern in _SETTINGS:
        for found in pattern.finditer(text):
            if names.kind_of(found["name"]):
                yield found
