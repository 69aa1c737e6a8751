"""Where values stand in the text of a YAML document that is known to be valid."""

import re
from base64 import b64encode
from bisect import bisect_right
from functools import cached_property
from typing import cast

import yaml

from cassette.values.paths import Path


class YamlPositions:
    """Finds values in one YAML text.

    An alias leads to its anchor, and a span includes its value's anchor and tag.
    """

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _root(self) -> yaml.Node:
        return cast(yaml.Node, yaml.compose(self._text, yaml.CSafeLoader))

    @cached_property
    def _scalar_edges(self) -> list[int]:
        """The start and the end of every scalar, in order."""
        edges = []
        for token in yaml.scan(self._text, yaml.CSafeLoader):
            if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
                edges += [token.start_mark.index, token.end_mark.index]
        return edges

    def span(self, path: Path) -> tuple[int, int]:
        """The span of the value at `path` or, if there is none, of the nearest value above it."""
        node = self._root
        for step in path:
            member = _member(node, step)
            if member is None:
                break
            node = member
        return node.start_mark.index, node.end_mark.index

    def in_scalar(self, offset: int) -> bool:
        return bisect_right(self._scalar_edges, offset) % 2 == 1

    def comments(self) -> list[str]:
        edges = [0, *self._scalar_edges, len(self._text)]
        comments = []
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            comments += re.findall(r"#[^\r\n]*", self._text[start:end])
        return comments


def _member(node: yaml.Node, step: str | int | bytes) -> yaml.Node | None:
    if isinstance(node, yaml.SequenceNode):
        if isinstance(step, int):
            return node.value[step] if step < len(node.value) else None
        # The mappings that one `<<` merges.
        for merged in node.value:
            found = _member(merged, step)
            if found is not None:
                return found
        return None
    if not isinstance(node, yaml.MappingNode):
        return None
    # Old Ruby cassettes have binary keys.
    spelling = b64encode(step).decode() if isinstance(step, bytes) else str(step)
    members: dict[str, yaml.Node] = {str(key.value).strip(): value for key, value in node.value}
    found = members.get(spelling.strip())
    if found is None and "<<" in members:
        return _member(members["<<"], step)
    return found
