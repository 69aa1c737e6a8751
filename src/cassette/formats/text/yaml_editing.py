"""Gives parts of a YAML text new values, and touches as few lines as it can.

Comments, and the spelling of all that stays, are kept. A caller reads the result back, since an
anchor can carry an edit to other places.
"""

import json
import re
from bisect import bisect_right
from difflib import SequenceMatcher
from typing import cast

import yaml
from msgspec import Struct
from rapidfuzz.distance import Indel

from cassette.formats.text.splice import Span, respelled, spliced
from cassette.formats.text.yaml_lists import newline_of
from cassette.formats.text.yaml_writer import write_mapping
from cassette.values.differences import same
from cassette.values.json import Json, canonical_bytes
from cassette.values.paths import Path
from cassette.values.words import tokens

_FOLD = r"[ \t]*\r?\n\s*"
# What does not stand for itself between each kind of quotes.
_SPECIAL = {
    '"': re.compile(rf"\\\r?\n[ \t]*|\\(?:x..|u....|U........|.)|{_FOLD}"),
    "'": re.compile(rf"''|{_FOLD}"),
}


class _Entry(Struct):
    """A member of a block mapping, or with no `key` an item of a block list, in the text."""

    key: str | None
    node: yaml.Node
    start: int
    column: int


def edited_yaml(text: str, edits: dict[Path, tuple[Json, Json]]) -> str:
    """The text with the edits, each of which is the old and the new mapping at a path."""
    editor = _Editor(text)
    # Only the places of the values are needed, so none is given a type.
    root = cast(yaml.Node, yaml.compose(text, yaml.CBaseLoader))
    for path, (old, new) in edits.items():
        node = root
        for step in path[:-1]:
            node = node.value[step] if isinstance(step, int) else _members(node)[step].node
        editor.change(_members(node)[str(path[-1])], old, new)
    return spliced(text, editor.replacements)


def _members(node: yaml.Node) -> dict[str, _Entry]:
    entries = {}
    for key, value in node.value:
        entries[key.value] = _Entry(key.value, value, key.start_mark.index, key.start_mark.column)
    return entries


class _Editor:
    """Gathers the `replacements` that make the edits."""

    def __init__(self, text: str) -> None:
        self.replacements: dict[Span, str] = {}
        self._text = text
        self._newline = newline_of(text)

    def change(self, entry: _Entry, old: Json, new: Json) -> None:
        if same(old, new):
            return
        node = entry.node
        if isinstance(node, yaml.ScalarNode):
            done = self._change_scalar(entry, node, old, new)
        elif isinstance(node, yaml.CollectionNode) and node.flow_style:
            done = self._change_flow(node, new)
        elif isinstance(old, dict) and isinstance(new, dict):
            done = self._change_members(node, old, new)
        elif isinstance(old, list) and isinstance(new, list):
            done = self._change_items(node, old, new)
        else:
            done = False
        if not done:
            lines = self._lines(entry.key, new, entry.column)
            self.replacements[entry.start, self._end(node)] = lines[entry.column :]

    def _change_flow(self, node: yaml.Node, new: Json) -> bool:
        """An empty collection at the end of its line is better written anew, as a block."""
        if not node.value and self._ends_its_line(node):
            return False
        span = node.start_mark.index, node.end_mark.index
        self.replacements[span] = json.dumps(new, ensure_ascii=False)
        return True

    def _change_scalar(self, entry: _Entry, node: yaml.ScalarNode, old: Json, new: Json) -> bool:
        start, end = node.start_mark.index, node.end_mark.index
        written = self._text[start:end]
        if isinstance(new, str) and written.startswith(("'", '"')):
            requoted = _requoted(written, old, new)
            if requoted is not None:
                self.replacements[start, end] = requoted
                return True
        # Writing the entry anew would lose an anchor, a tag, or a comment on its line.
        is_bare = not written.startswith(("&", "!")) and start >= entry.start
        in_place = respelled(written, old, new, in_json=False)
        if is_bare and self._ends_its_line(node) and not in_place.startswith("|"):
            return False
        self.replacements[start, end] = in_place
        return True

    def _change_members(self, node: yaml.Node, old: dict[str, Json], new: dict[str, Json]) -> bool:
        entries = _members(node)
        first, *_ = entries.values()
        # The first member may share its line with a dash.
        if not new or (first.key not in new and first.key != "<<" and self._follows_dash(first)):
            return False
        for key in old.keys() - new.keys():
            if key in entries:
                self._remove(entries[key])
        added = ""
        for key, value in new.items():
            if key in entries and key in old:
                self.change(entries[key], old[key], value)
            elif key not in old or not same(old[key], value):
                added += self._lines(key, value, first.column)
        self._insert(self._end(node), added)
        return True

    def _change_items(self, node: yaml.Node, old: list[Json], new: list[Json]) -> bool:
        entries = []
        for item in node.value:
            dash = self._text.rfind("-", 0, item.start_mark.index)
            entries.append(_Entry(None, item, dash, dash - self._text.rfind("\n", 0, dash) - 1))
        first = entries[0]
        if not new or self._follows_dash(first):
            return False
        before = list(map(canonical_bytes, old))
        after = list(map(canonical_bytes, new))
        for _, i0, i1, j0, j1 in SequenceMatcher(None, before, after, False).get_opcodes():
            paired = min(i1 - i0, j1 - j0)
            for offset in range(paired):
                self.change(entries[i0 + offset], old[i0 + offset], new[j0 + offset])
            for entry in entries[i0 + paired : i1]:
                self._remove(entry)
            added = "".join(self._lines(None, item, first.column) for item in new[j0 + paired : j1])
            if i1 == 0:
                self._insert(first.start - first.column, added)
            else:
                self._insert(self._end(entries[i1 - 1].node), added)
        return True

    def _remove(self, entry: _Entry) -> None:
        self.replacements[entry.start - entry.column, self._end(entry.node)] = ""

    def _insert(self, at: int, lines: str) -> None:
        if not lines:
            return
        if not self._text.endswith("\n", 0, at):
            lines = self._newline + lines
        # An inner collection may end at the same place, and has had its turn.
        before = self.replacements.get((at, at), "")
        if not before.endswith(lines):
            self.replacements[at, at] = before + lines

    def _lines(self, key: str | None, value: Json, column: int) -> str:
        if key is None:
            lines = write_mapping({"list": [value]}, " " * column).partition("\n")[2]
            if not lines:  # a list of numbers stands on its key's line
                lines = f"{' ' * column}- {json.dumps(value)}\n"
        else:
            lines = write_mapping({key: value}, " " * column)
        return lines.replace("\n", self._newline)

    def _follows_dash(self, entry: _Entry) -> bool:
        return bool(self._text[entry.start - entry.column : entry.start].strip())

    def _ends_its_line(self, node: yaml.Node) -> bool:
        return not self._text[node.end_mark.index : self._end(node)].strip()

    def _end(self, node: yaml.Node) -> int:
        """Where the line after a value starts."""
        while isinstance(node, yaml.CollectionNode) and not node.flow_style:
            last = node.value[-1]
            node = last[1] if isinstance(node, yaml.MappingNode) else last
        line_break = self._text.find("\n", node.end_mark.index - 1)
        return len(self._text) if line_break < 0 else line_break + 1


def _requoted(written: str, old: str, new: str) -> str | None:
    """A quoted scalar with only its changed words replaced, so that its line breaks stay.

    None if the new words cannot stand between these quotes.
    """
    quote = written[0]
    offsets = _Offsets(written)
    before = tokens(old)
    after = tokens(new)
    replacements: dict[Span, str] = {}
    for tag, i0, i1, j0, j1 in Indel.opcodes(before, after).as_list():
        if tag == "equal":
            continue
        words = "".join(after[j0:j1])
        if quote == '"':
            words = json.dumps(words, ensure_ascii=False)[1:-1]
        else:
            words = words.replace("'", "''")
        start = sum(map(len, before[:i0]))
        end = start + sum(map(len, before[i0:i1]))
        replacements[offsets.of(start), offsets.of(end)] = words
    requoted = spliced(written, replacements)
    try:
        # A space next to a line break, for one, would be lost.
        return requoted if yaml.load(requoted, yaml.CSafeLoader) == new else None
    except yaml.YAMLError:
        return None


class _Offsets:
    """Where the characters of a quoted scalar's value stand in its text."""

    def __init__(self, written: str) -> None:
        # Pairs of offsets, after each of which the value and the text run in step.
        self._in_value = [0]
        self._in_text = [1]
        for special in _SPECIAL[written[0]].finditer(written, 1, len(written) - 1):
            line_breaks = special[0].count("\n")
            length = max(line_breaks - 1, 1)
            if line_breaks and special[0].startswith("\\"):
                length = 0
            plain = special.start() - self._in_text[-1]
            self._in_value.append(self._in_value[-1] + plain + length)
            self._in_text.append(special.end())

    def of(self, offset: int) -> int:
        step = bisect_right(self._in_value, offset) - 1
        return self._in_text[step] + offset - self._in_value[step]
