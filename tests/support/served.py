"""Sources for a replay to serve, and what it answers."""

import json

from cassette.formats import native


def fixture(words, response, **match):
    """A string as `response` is the reply's text."""
    response = {"content": response} if isinstance(response, str) else response
    return {"match": {"userMessage": words, **match}, "response": response}


def fixture_file(folder, *fixtures, name="fixtures.json"):
    file = folder / name
    file.write_text(json.dumps({"fixtures": fixtures}, indent=2))
    return file


def tape_file(folder, *records):
    file = folder / "tape.yaml"
    file.write_text(native.write(records))
    return file


def said(received):
    return received.json()["choices"][0]["message"]["content"]
