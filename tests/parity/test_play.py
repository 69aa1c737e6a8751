"""Clean-up, whatever ends a case."""

import pytest


@pytest.fixture
def store(parity):
    folder = parity.folder / "store"
    folder.mkdir()
    (folder / "app").write_text("another program's data, under the name that the case uses")
    return folder


def test_a_case_that_raises_leaves_nothing(parity, store):
    assert parity.run(parity.cases(a=["hello", "boom"]), on=["Raising"]).returncode == 1
    assert [file.name for file in store.iterdir()] == ["app"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_lets_the_write_finish_then_cleans_up_and_stops(parity, store, name):
    cases = parity.cases(a=["one", "two"], b=["three"])
    done = parity.run(cases, on=["Signalled"], env={"SIGNAL": name})
    assert done.returncode == 130
    assert "Traceback" not in done.stderr
    assert (parity.folder / "writes").read_text() == "one\n"
    assert [file.name for file in store.iterdir()] == ["app"]


def test_each_run_case_and_backend_has_a_namespace_of_its_own(parity):
    for _ in range(2):
        parity.run(parity.cases(a=["one"], b=["two"]), on=["Untidy", "Untidy"])
    assert len(list((parity.folder / "store").glob("cassette-*-app"))) == 8


def test_a_backend_lost_on_the_way_is_exit_2_and_what_is_left_is_named(parity):
    done = parity.run(parity.cases(a=["one"]), on=["Vanishing"])
    [left] = (parity.folder / "store").iterdir()
    assert done.returncode == 2
    assert "cannot reach it" in done.stderr
    assert f"app names that start with {left.name.removesuffix('-app')}" in done.stderr
