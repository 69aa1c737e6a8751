"""What a session tells of a call that it could not handle."""

from cassette.session import Session
from cassette.session.options import SessionOptions


def test_a_failure_is_masked_but_for_the_host_in_its_advice():
    session = Session(SessionOptions(), lambda entry: None)
    advice = "was sent; let it through with --pass redis01"
    assert session.fail(f"?password=Otter2031 {advice}") == f"?password=REDACTED {advice}"
