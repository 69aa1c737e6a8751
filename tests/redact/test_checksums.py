"""A client that verifies a masked body can still use it."""

import zipfile
from hashlib import md5
from io import BytesIO

import pytest

from cassette.http.messages import Response
from cassette.redact import Redactor
from support.chat import chat
from support.command import run
from support.other_tapes import tape_of, vcr_call, write_vcr
from support.tapes import deck_of, request, served

KEY = "sk-proj-" + "Zq81mfKe02LpXw77Rt5YbH4c" * 2
PADDED = "REDACTED".ljust(len(KEY), "*")


class Pipe(BytesIO):
    """A zip that is written to this has each CRC after its member's data."""

    def seek(self, *_):
        raise OSError


def archive(stream):
    with zipfile.ZipFile(stream, "w") as written:
        written.writestr("packed.txt", "word " * 50, zipfile.ZIP_DEFLATED)
        written.writestr("notes.txt", f"It is {KEY} now")
    return stream.getvalue()


@pytest.mark.parametrize("stream", [BytesIO, Pipe])
def test_a_zip_with_a_masked_member_is_as_if_it_had_been_written_so(stream):
    body = Redactor().response(Response(200, chunks=(archive(stream()),))).body
    with zipfile.ZipFile(BytesIO(body)) as masked:
        assert masked.testzip() is None
        assert masked.read("notes.txt").decode() == f"It is {PADDED} now"
        assert body.count(masked.getinfo("notes.txt").CRC.to_bytes(4, "little")) == 2


def test_a_zip_that_is_cut_short_is_masked_all_the_same():
    assert PADDED.encode() in Redactor().response_body(archive(BytesIO())[:-30], "")


def test_a_padded_mask_that_the_client_sends_on_hits():
    assert served(deck_of(request(chat(f"It is {KEY}"))), request(chat(f"It is {PADDED}"))) == 0


@pytest.mark.parametrize("command", [("scrub",), ("convert", "--force", "-o", "t.yaml")])
def test_a_masked_body_has_its_own_etag_and_no_other_checksum(command, tmp_path):
    body = f"It is {KEY}"
    headers = {"ETag": f'"{md5(body.encode()).hexdigest()}"', "x-amz-checksum-crc32c": "yZRlqg=="}
    write_vcr(tmp_path / "t.yaml", vcr_call("{}", body, reply_headers=headers))
    assert run(*command, "t.yaml", cwd=tmp_path).returncode == 0
    [record] = tape_of((tmp_path / "t.yaml").read_text()).records
    served_headers = dict(record.response.headers)
    assert served_headers["etag"] == f'"{md5(b"It is REDACTED").hexdigest()}"'
    assert "x-amz-checksum-crc32c" not in served_headers
