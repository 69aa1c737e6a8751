"""A long tape is read in batches and then from the cache. Neither may change what it holds."""

import json
import os
import random
from pathlib import Path

import pytest

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats import native, vcrpy
from cassette.formats.batches import read_in_batches
from cassette.formats.detect import read_tape
from cassette.formats.text.documents import parse_document
from cassette.http.messages import Message
from cassette.store import sources, tape_cache
from cassette.store.sources import load_sources
from support.command import run
from support.tapes import records, write_tape

SECRET = "hunter2-known-to-no-rule"
CALLS = records(*({"n": n, "text": f"é😀\n- {SECRET}\n{'x' * 600}"} for n in range(150)))
ITEMS = "".join(map(native.write_call, CALLS))
HEAD = native.head()
TAPE = HEAD + ITEMS
VCRPY = vcrpy.write_yaml(CALLS)
INDENTED = "".join(native.write_call(call, "  ") for call in CALLS)
RELEASED = (Path(__file__).parent / "released/version-2.yaml").read_text(encoding="utf-8")
DIALOGUES = RELEASED + RELEASED.partition("calls:\n")[2] * 200
CONTINUATION = native.write_continuation(0, [Message("server", b"more")])
BODILESS = "- request: {method: GET, uri: /a}\n  response: {status: 200}\n"
SOCKET = "- uri: wss://example.test/live\n"


def call(body):
    return f"- request: {{method: GET, url: /a}}\n  response:\n    status: 200\n{body}\n"


def whole(data, file="tape.yaml"):
    return read_tape(parse_document(data, file))


SEPARABLE = {
    "plain": TAPE,
    "vcrpy": VCRPY,
    "windows": "\ufeff" + f"# notes\n{TAPE}".replace("\n", "\r\n"),
    "indented": f"---\n{HEAD}  # first\n{INDENTED}_note: |\n  - no call\n...\n",
    "version-last": f"calls:\n{ITEMS}\n# between\n{ITEMS}cassette: 1",
    "no-last-newline": TAPE + call("    text: |\n      end").rstrip(),
    "killed": f"{TAPE}\0 request:\n    meth",
}
INSEPARABLE = {
    "alias": HEAD + call("    text: &a one") + ITEMS + call("    text: *a"),
    "alias-of-a-note": f"_a: &a 1\n{TAPE}{call('    json: *a')}",
    "continued": TAPE + CONTINUATION,
    "quoted-dashes": HEAD + call('    text: "' + "long\n- line\n" * 9000 + '"'),
    "sockets-too": f"interactions:\n{BODILESS * 900}ws_interactions:\n{SOCKET}",
    "fixtures-too": f"{VCRPY}fixtures: []\n",
}


@pytest.mark.parametrize("name", SEPARABLE)
def test_batches_give_the_calls_and_lines_of_the_whole(name):
    data = SEPARABLE[name].encode()
    tape = read_in_batches(data, "tape.yaml")
    assert tape == whole(data)
    assert len(tape.records) >= len(CALLS)


@pytest.mark.parametrize("name", INSEPARABLE)
def test_calls_that_depend_on_the_rest_are_left_to_be_read_whole(name):
    data = INSEPARABLE[name].encode()
    assert whole(data) is not None
    assert read_in_batches(data, "tape.yaml") is None


@pytest.mark.parametrize(
    "more", [TAPE, "calls: []\n", "calls:\n" + call("")], ids=["tape", "none", "one"]
)
def test_a_second_list_of_calls_is_refused_and_does_not_replace_the_first(more):
    data = (TAPE + more).encode()
    assert read_in_batches(data, "tape.yaml") is None
    with pytest.raises(CassetteError, match="a second time") as refused:
        whole(data)
    assert refused.value.line == data[: data.rindex(b"\ncalls:")].count(b"\n") + 2


def test_a_version_may_stand_twice():
    assert len(whole(f"{VCRPY}version: 1\n".encode()).records) == len(CALLS)


def test_the_limit_on_responses_is_one_for_all_batches(monkeypatch):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1500)
    assert read_in_batches(TAPE.encode(), "tape.yaml") is None


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(limits, "LONG_TAPE_BYTES", 0)
    monkeypatch.setattr(sources, "_CACHED_LINES", 0)
    return tmp_path / "cache/cassette/tapes"


@pytest.fixture
def parsed(monkeypatch):
    """The files that did not come from the cache."""
    files = []

    def noting(data, file):
        files.append(file)
        return read_in_batches(data, file)

    monkeypatch.setattr(sources, "read_in_batches", noting)
    return files


@pytest.fixture
def file(tmp_path):
    return write_tape(tmp_path / "tape.yaml", CALLS)


def assert_loads(file):
    assert load_sources([str(file)]).tapes == [whole(file.read_bytes(), str(file))]


@pytest.mark.parametrize("text", [TAPE, VCRPY, DIALOGUES], ids=["plain", "vcrpy", "dialogues"])
def test_a_second_run_gets_the_same_calls_without_parsing(cache, parsed, file, monkeypatch, text):
    file.write_text(text, encoding="utf-8")
    assert_loads(file)
    monkeypatch.chdir(file.parent)
    assert_loads(Path(file.name))
    assert parsed == [str(file)]


def test_an_edit_shows_though_size_and_time_stay(cache, file):
    assert_loads(file)
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"status: 200", b"status: 500"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_loads(file)
    assert len(list(cache.iterdir())) == 1


def test_other_code_parses_anew(cache, parsed, file, monkeypatch):
    assert os.fsencode(Path(native.__file__).name) in tape_cache._installed_code()
    assert_loads(file)
    monkeypatch.setattr(tape_cache, "_installed_code", lambda: b"upgraded")
    assert_loads(file)
    assert len(parsed) == 2


def test_a_damaged_entry_is_replaced(cache, parsed, file):
    assert_loads(file)
    (entry,) = cache.iterdir()
    good = entry.read_bytes()
    flipped = good[:99] + bytes([good[99] ^ 1]) + good[100:]
    for damaged in b"", good[:20], good[:-1], flipped:
        entry.write_bytes(damaged)
        parsed.clear()
        assert_loads(file)
        assert_loads(file)
        assert len(parsed) == 1


def test_an_entry_shows_nothing_of_its_tape(cache, file, monkeypatch):
    # Compression alone could hide the text from this search.
    monkeypatch.setattr(tape_cache, "compress", lambda data, encoding: data)
    file.write_text(TAPE + "# room for the entry\n" * 30_000, encoding="utf-8")
    assert_loads(file)
    (entry,) = cache.iterdir()
    assert entry.stat().st_size > len(SECRET) * len(CALLS)
    assert SECRET.encode() not in entry.read_bytes()


def test_a_tape_of_images_is_not_kept(cache, file):
    images = (random.Random(seed).randbytes(9000) for seed in range(9))
    assert_loads(write_tape(file, records(*images)))
    assert not list(cache.iterdir())


def test_a_tape_loads_where_no_cache_can_be(cache, file, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert_loads(file)


def test_the_oldest_entries_make_room(cache, parsed, file, monkeypatch):
    assert_loads(file)
    (oldest,) = cache.iterdir()
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(tape_cache, "_FOLDER_BYTES", oldest.stat().st_size * 2.5)
    for name in "b.yaml", "c.yaml":
        assert_loads(write_tape(file.with_name(name), CALLS))
    assert len(list(cache.iterdir())) == 2
    assert not oldest.exists()


@pytest.mark.parametrize(
    ("bad", "offset", "cause"),
    [("    txet: a", 1, "call 150: .*txet"), ("    text: a: b", 4, "invalid YAML")],
)
def test_a_bad_edit_of_a_cached_tape_has_its_line(cache, file, bad, offset, cause):
    assert_loads(file)
    file.write_text(TAPE + call(bad) + ITEMS, encoding="utf-8")
    with pytest.raises(CassetteError, match=cause) as raised:
        load_sources([str(file)])
    assert raised.value.line == TAPE.count("\n") + offset


def test_the_command_says_the_same_twice(cache, tmp_path):
    bodies = [{"n": n, "words": ["x" * 50] * 170} for n in range(130)]
    file = write_tape(tmp_path / "long.yaml", records(*bodies))
    first, second = (run("diagnose", "-", file, stdin=json.dumps(bodies[-1])) for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0)
    assert first.stdout == second.stdout
    assert len(list(cache.iterdir())) == 1
