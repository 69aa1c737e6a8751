import pytest
import ryaml

from cassette.formats.text.yaml_reader import load_in_batches

ITEMS = "".join(f"- n: {n}\n  text: |+\n    - not an item {'x' * 99}\n\n" for n in range(900))
INDENTED = "".join(f"  {line}" for line in ITEMS.splitlines(keepends=True))
QUOTED = '- "' + "long\n- line\n" * 9000 + '"\n'


@pytest.mark.parametrize(
    ("text", "batched"),
    [
        (f"version: 1\ncalls:\n# first\n{ITEMS}last: 2\n", True),
        (f"requests:\n{ITEMS}responses:\n{ITEMS}", True),
        (f"---\ncalls:\n{INDENTED}".replace("\n", "\r\n"), True),
        (f"calls:\n- &a 1\n{ITEMS}- *a\n", False),
        (f"calls:\n{QUOTED}", False),
        (f"calls:\n  - 1\nnote: |\n{INDENTED}", False),
        (f"calls:\n{ITEMS}calls:\n{ITEMS}", False),
    ],
    ids=["plain", "two-lists", "indented", "alias", "quoted", "block-text", "key-twice"],
)
def test_the_value_is_that_of_the_whole_text(text, batched):
    sizes = []

    def load(piece):
        sizes.append(len(piece))
        return ryaml.loads(piece)

    assert load_in_batches(text, load) == ryaml.loads(text)
    assert (max(sizes) < len(text)) is batched


def test_comments_with_windows_line_ends_take_no_long_search():
    text = "note:\r\n" + "# a comment\r\n" * 9000 + "  a: 1\r\n"
    assert load_in_batches(text, ryaml.loads) == {"note": {"a": 1}}


def test_an_error_has_its_line_in_the_whole_text():
    with pytest.raises(ValueError, match="line 3602 "):
        load_in_batches(f"calls:\n{ITEMS}- a: b: c\n", ryaml.loads)
