"""The file names of tests' tapes, on which the pytest plugin and `convert` must agree.

A test's id can hold any text, and is never used as a path.
"""

import os
import re
from functools import cache
from hashlib import md5
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from cassette.errors import CassetteError
from cassette.http.messages import REDACTED
from cassette.redact import Redactor
from cassette.store.credentials import run_redactor
from cassette.store.files import read_bytes

LONGEST_STEM = 100
# A parameter in upper case could meet its lower-case twin on a file system that ignores case.
_PLAIN = re.compile(r"(?:[A-Za-z0-9_]+\.)*[a-z0-9_]+(?:\[[a-z0-9_.-]*\])?")


_UNSAFE_FOR_VCR = re.compile(r"""[<>?%*:|"'/\\]""")
LONGEST_VCR_STEM = 255 - len(".yaml")
# Marks a tape that is named after a cassette. Only such a tape serves a test of another name.
_CONVERTED_NOTE = "\n_named_after_cassette: true"

# In a message: a file's name, or a test's parameters, which may have spaces.
_NAME_IN_TEXT = re.compile(r"(?<![^\s/])[^\s/]+\.(?:yaml|json)|\w\[.*?\](?![\w\]-])")


def tape_name(test: str) -> str:
    """The file name for `Class.test[parameters]`.

    It depends on no other test, so adding one renames no tape.
    """
    if len(test) <= LONGEST_STEM and _PLAIN.fullmatch(test):
        return f"{test}.yaml"
    return _with_digest(test, test)


def _with_digest(shown: str, test: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", shown)[:LONGEST_STEM].strip("-")
    return f"{readable}-{xxh3_64_hexdigest(test.encode(errors='surrogatepass'))[:10]}.yaml"


def name_in(folder: str | Path, test: str, suffix: str = ".yaml") -> str:
    """The name of a test's tape, or of a suite's folder, in `folder`. A new one shows no secret.

    A secret may be known on one machine only, so both names are looked for.
    """
    plain = tape_name(test).removesuffix(".yaml") + suffix
    if os.path.exists(os.path.join(folder, plain)):
        return plain
    function = test.partition("[")[0] if re.match(r"[\w.]+\[", test) else ""
    masked = _with_digest(f"{function}-{REDACTED}", test).removesuffix(".yaml") + suffix
    if os.path.exists(os.path.join(folder, masked)) or _redactor().test_id(test) != test:
        return masked
    return plain


@cache
def _redactor() -> Redactor:
    return run_redactor()


def with_names_masked(text: str, redactor: Redactor) -> str:
    """A message without the secrets that tests' parameters have put in ids and file names."""
    return _NAME_IN_TEXT.sub(lambda name: redactor.test_id(name[0]), text)


def tape_in(folder: str, test: str) -> str:
    """The path for `suite/test`. Each part is made safe as a name is, so `..` leads nowhere."""
    *suites, name = test.split("/")
    inside = folder
    for suite in suites:
        inside = os.path.join(inside, name_in(inside, suite, suffix=""))
    file = os.path.join(inside, name_in(inside, name))
    if not Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder)):
        raise CassetteError("a link leads from here out of the folder of tapes", file)
    return file


def cassette_stem(classes: list[str], test: str) -> str:
    """What pytest-recording calls a test's cassette.

    The id cannot be told from it: outer classes, unsafe characters and a long end are lost.
    """
    stem = _UNSAFE_FOR_VCR.sub("-", ".".join([*classes[-1:], test]))
    if len(stem) <= LONGEST_VCR_STEM:
        return stem
    ending = "..." + md5(stem.encode(), usedforsecurity=False).hexdigest()
    return stem[: LONGEST_VCR_STEM - len(ending)] + ending


def converted_path(cassette: Path) -> Path:
    """Where the tape for a cassette goes: `cassettes/MODULE/TEST.yaml` is under `tapes/`."""
    folders = ["tapes" if part == "cassettes" else part for part in cassette.parent.parts]
    stem = Path(cassette.name.removesuffix(".gz")).stem
    return Path(*folders, name_in(Path(*folders), stem))


def marked_as_converted(tape_text: str) -> str:
    return tape_text.replace("\n", _CONVERTED_NOTE + "\n", 1)


def is_converted(tape: Path) -> bool:
    return tape.is_file() and _CONVERTED_NOTE.encode() in read_bytes(str(tape))
