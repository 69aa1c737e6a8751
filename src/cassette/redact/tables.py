"""Secrets in a column whose heading names them: in SQL's `INSERT`, CSV and printed tables."""

import re
from collections.abc import Iterator

from cassette.redact import names, syntax
from cassette.redact.masks import Found
from cassette.redact.mentions import Mention
from cassette.values.regexes import lazy_regex

_LONGEST_HEADING = 512
_LATER_COLUMNS = lazy_regex(
    rb"""(?>[`"\]]?,\s{0,16}+[`"\[]?\w{1,64}+){0,32}+[`"\]]?\s{0,16}+\)\s{0,16}+(?i:values)"""
)
_SQL_VALUE = lazy_regex(
    rb"""N?'((?>[^'\n]|''){0,1024}+)'|"([^"\n]{0,1024}+)"|[\w.$?%:-]{1,64}+(?:\([^()]{0,128}\))?"""
)
_SQL_ROW = lazy_regex(rb",?\s*+\(\s*+((?>(?:%s),?\s*+){1,64}+)\)" % _SQL_VALUE.pattern)

_HEADING_END = lazy_regex(rb"""["`*]{0,2}(?: *+(?:[|\t\r\n]|\xe2\x94)|[,;]["\w]|  )""")
_GUTTER = lazy_regex(syntax.GUTTER)
_TITLE = lazy_regex(rb"""["`*]{0,2}(?:[A-Za-z_#][\w.-]{0,31}(?: [\w()-]{1,16}){0,2})?["`*]{0,2}""")
_RULE = lazy_regex(rb"(?:[-+=|: \r]|\xe2[\x94\x95].)++")
_PLAIN_LINE = lazy_regex(rb"\n([^\n]{1,4096}+)")
_NUMBERED_LINE = lazy_regex(rb"\n%s([^\n]{1,4096}+)" % syntax.GUTTER)
# The ways to part the cells of a line. The first that a heading has is that of its table.
_SEPARATORS = (
    lazy_regex(rb"\||\xe2\x94[\x82\x83]"),
    lazy_regex(rb"\t"),
    lazy_regex(rb",(?! )"),
    lazy_regex(rb";(?! )"),
    lazy_regex(rb"(?<=\S)  ++(?=\S)"),
)
# The heading of a table that has one setting in each row, and the rows up to some name.
_LIST_OF_SETTINGS = lazy_regex(
    rb"(?im)^ *+(?:name|key)(?:  |\t)[ \t]*+(value|digest)\b[^\n]*+"
    rb"(?>\n *+[\w.-]++(?:  |\t)[^\n]++)*+\n *+\Z"
)


def title_of_next_cell(mention: Mention) -> str:
    """Whether a printed table calls the word after the name a `value`, a `digest` or neither."""
    if not mention.data.startswith((b"  ", b"\t"), mention.end):
        return ""
    start = max(mention.start - _LONGEST_HEADING, 0)
    table = _LIST_OF_SETTINGS.search(mention.data, start, mention.start)
    return table[1].decode().lower() if table else ""


def in_sql_column(mention: Mention) -> Iterator[Found]:
    data = mention.data
    later = _LATER_COLUMNS.match(data, mention.end)
    if later is None:
        return
    row = _SQL_ROW.match(data, later.end())
    while row:
        values = list(_SQL_VALUE.finditer(data, *row.span(1)))
        at = len(values) - later[0].count(b",") - 1
        if at >= 0 and values[at].lastindex:
            yield from mention.secrets_in(*values[at].span(values[at].lastindex or 0))
        row = _SQL_ROW.match(data, row.end())


def in_column(mention: Mention) -> Iterator[Found]:
    """The secrets below a heading, down to the first line that is no row of its table."""
    data = mention.data
    if not _HEADING_END.match(data, mention.end):
        return
    end = data.find(b"\n", mention.end, mention.end + _LONGEST_HEADING)
    start = data.rfind(b"\n", max(mention.start - _LONGEST_HEADING, 0), mention.start) + 1
    if end < 0 or end - start > _LONGEST_HEADING:
        return
    next_line = _PLAIN_LINE
    gutter = _GUTTER.match(data, start, mention.start)
    if gutter and gutter[0]:
        start = gutter.end()
        next_line = _NUMBERED_LINE
    separator = next((each for each in _SEPARATORS if each.search(data, start, end)), None)
    if separator is None:
        return
    titles = _cells(data, start, end, separator)
    if not all(_TITLE.fullmatch(data, *title) for title in titles):
        return
    column = sum(title_end < mention.end for _, title_end in titles)
    line = next_line.match(data, end)
    while line:
        if not _RULE.fullmatch(line[1]):
            cells = _cells(data, *line.span(1), separator)
            if len(cells) != len(titles):
                return
            cell = data[slice(*cells[column])]
            if _TITLE.fullmatch(cell) and names.kind_of(cell.strip(b'"`*').decode()):
                return  # the next heading
            quotes = 1 if cell.startswith((b'"', b"`")) and cell.endswith(cell[:1]) else 0
            first, last = cells[column]
            yield from mention.secrets_in(first + quotes, last - quotes, "implied")
        line = next_line.match(data, line.end())


def _cells(
    data: bytes, start: int, end: int, separator: re.Pattern[bytes]
) -> list[tuple[int, int]]:
    """Where the text of each cell of a line starts and ends."""
    cells = []
    borders = [border.span() for border in separator.finditer(data, start, end)]
    for cell_end, next_start in [*borders, (end, end)]:
        cell = data[start:cell_end]
        text_start = cell_end - len(cell.lstrip())
        cells.append((text_start, text_start + len(cell.strip())))
        start = next_start
    return cells
