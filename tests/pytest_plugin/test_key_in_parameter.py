"""A key among a test's parameters, and so in its id and its file's name, is in no line of ours."""

import pytest

from cassette.store.tape_names import tape_name
from support.vcr_suite import run_with

KEY = "sk-proj-" + "Ab3x" * 12
# pytest itself prints a test's id and arguments, in a failure's heading and in its short summary.
QUIET = ("--tb=short", "-rN")


def asking(marker, *words, then="pass"):
    return f"""
        @pytest.mark.{marker}
        @pytest.mark.parametrize("key", ["fast-{KEY}"])
        def test_a(key):
            for words in {words!r}:
                ask(words)
            {then}
    """


def assert_masked(output, *told):
    ours = "\n".join(line for line in output.splitlines() if not line.startswith("_"))
    assert "Ab3x" not in ours
    for words in told:
        assert words in ours


@pytest.mark.parametrize("recorder", ["beside", "alone"])
def test_with_a_cassette(suite, recorder):
    suite.write(asking("vcr", "a"))
    run_with(recorder, suite, "--record-mode=once")
    suite.write(asking("vcr", "a", "b"))
    output = run_with(recorder, suite, *QUIET, status=1)
    assert_masked(output, "CannotOverwrite", "test_a[fast-REDACTED].yaml")
    suite.write(asking("vcr", "b", then="pytest.raises(Exception, ask, 'c')"))
    output = run_with(recorder, suite, "-v", "-s")
    assert_masked(output.partition("= cassette =")[2], "unanswered call", "stale test")
    suite.write(asking("vcr", "b", then="assert False"))
    output = run_with(recorder, suite, "--record-mode=rewrite", *QUIET, status=1)
    assert_masked(output, "backup: ")
    [file] = suite.folder.glob("cassettes/*/*.yaml")
    file.write_text("notes: mine\n")
    assert_masked(run_with(recorder, suite, *QUIET, status=1), "no cassette of vcrpy's")


def test_with_a_tape_that_is_named_after_the_key(suite):
    suite.write(asking("cassette", "a", "b"))
    suite.run("--cassette-record")
    [file] = suite.folder.glob("tapes/*/*.yaml")
    file.rename(file.with_name(tape_name(f"test_a[fast-{KEY}]")))
    suite.write(asking("cassette", "a"))
    assert_masked(suite.run(), "unused record: ")
    suite.write(asking("cassette", "c"))
    assert_masked(suite.run(*QUIET, status=1), "To record it in", "calls by cause")
