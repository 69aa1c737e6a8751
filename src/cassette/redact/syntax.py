"""How files and programs write an assignment: the signs after a name, and the values after them.

The last group of `SIGN` names the kind of sign, and the last group of a string holds its text.
Here and in the other modules, a group under a possessive quantifier is atomic, `(?>`: Python
3.11.2 matches such a group wrongly otherwise, and secrets would stay unmasked.
"""

from cassette.values.regexes import lazy_regex

# What `cat -n`, `grep -n`, a diff or a comment puts before each line of a file.
GUTTER = (
    rb"(?:[ \t]{0,8}\d{1,6}(?:\t|\xe2\x86\x92|[:-](?!\d)| ?\|)|[\w./-]{1,80}[:-]\d{1,6}[:-]"
    rb"|[+>#]|-(?=  ))?"
)
NEXT_LINE = rb"\r?\n%s[ \t]*+" % GUTTER
# Between two parts of a statement, which may go on in the next line.
BLANK = rb"[ \t]*+(?:\\?%s)?" % NEXT_LINE
STRING = (
    rb"""(?:(?:[rbufLN@$]|rb|br|u8|r#)?(?:(?:"{3}|'{3})\n?"""
    rb"""(?P<long>[^\n"']{1,4096}+(?>["'][^\n"']{1,256}+){0,4}+)"""
    rb"""|"(?P<double>[^"\\\n]*+(?>\\.[^"\\\n]*+)*+)(?:"|\Z)"""
    rb"""|'(?P<single>[^'\\\n]*+(?>(?:\\.|'')[^'\\\n]*+)*+)')|`(?P<ticks>[^`\n]*+)`"""
    rb"""|\xe2\x80[\x98\x9c](?P<curly>[^\n\xe2]{1,256}+)\xe2\x80[\x99\x9d])"""
)
# Brackets and calls that leave a string what it is.
_WRAPPER = (
    rb"(?:(?:new )?(?:Secret\w{0,6}(?:::new|::from)?|String(?:::from)?|Some|\[\]byte|Buffer\.from"
    rb"|aws\.String|Field|F)\(|\(\s{0,64}+(?![\"'][^\"'\n]{0,256}+[\"'](?:,| [\"']))"
    rb"|\{(?=[\"'][^\"'\n]{1,256}+[\"']\})|<<(?=\"[^\"\n]{1,256}+\">>))"
)
LITERAL = lazy_regex(_WRAPPER + b"?" + STRING)
# The quotes of ODBC, Lua, Perl and Ruby, which templates and lists use as well.
BRACKETED = lazy_regex(
    rb"(?:(?<=(?i:pwd)=)\{|(?<=;(?i:password)=)\{(?=\w*+;)|\[\[|%?q[{(])"
    rb"((?>[^\s{}()\[\],]|\}\}(?=[\w}])){1,256}+)[})\]]"
)
YAML_ANCHOR = lazy_regex(rb"(?:&[\w-]{1,64}|!!str|!!binary|!unsafe) ++(?=[^\s#])")
NEXT_ITEM = lazy_regex(rb"\s*+,\s*+" + STRING)
NEXT_PIECE = lazy_regex(NEXT_LINE + STRING)
NUMBER = lazy_regex(rb"\d{4,}+(?=\s*[,}])")
LINE_START = lazy_regex(rb"(?:\A|\n)%s[ \t]*+[\w.]*+\Z" % GUTTER)
LINE_END = lazy_regex(rb"""`|[ \t]*+(?:\Z|[\r\n#"'<|]|\\[nr]|\*\*|(?<=[ \t]);)""")

_OPENS = rb"""(?=(?:[rbufLN@$]|Some\(|<<)?["'`])"""
_TYPE = (
    rb"(?:(?:[A-Z&*]|str|bytes|text|char|n?varchar|any|\w{1,12}(?:\.|::))"
    rb"(?>[\w.:&'*?!|]|\[[^\n=]{0,64}?\](?![\],)])|<[\w, ]{1,32}>|\(\w{1,4}\)| (?![ =]|:=)){0,48}+)"
)
_ATTRIBUTES = rb"""(?: [\w:-]{1,32}+=(?:"[^"<>]{0,160}"|'[^'<>]{0,160}')){0,4}"""
_INLINE_TAGS = rb"(?:\s{0,32}+</?(?:t[dh]|d[dt]|b|strong|code|span|em)\b[^<>]{0,80}>){1,4}"
# Whose it is, as in `the password for ann@db` and `API key (staging)`.
_OWNER = (
    rb"(?:%(remark)s| \d\d?(?=:)|(?: (?:is|was) \w{3,9}ed)?"
    rb" (?:for|of|on|in|to|I|we|you)(?: [\w@.'/:-]{1,48}?){1,5}?%(remark)s?)"
    % {b"remark": rb"(?: \([^()\n]{1,80}+\))"}
)
_IS = (
    rb" (?:is|are|was|will be|should be|remains|(?:is |was |has been )?(?:(?:re)?set|changed) to"
    rb"|to|ist|lautet|est?|\xc3[\xa8\xa9]|\xc3\xa4r)(?: now| still| just)?"
)
SIGN = lazy_regex(
    rb"""(?P<member>"\s*+:\s*+)"""
    rb"""|(?P<element>["']?%(attributes)s>\s{0,64}(?:<!\[CDATA\[)?)"""
    rb"""|(?P<part>"(?:\r\n[^\r]{1,256}){0,3}\r\n\r\n)"""
    rb"""|(?P<marked_up>:?%(tags)s:? ?)"""
    rb"""|(?P<argument>["']?,%(blank)s%(opens)s|["'](?: (?:to |-> )?|%(next_line)s- )%(opens)s)"""
    # A type, a size or a getter's head may stand between a name and its value.
    rb"""|(?P<declared>(?:[?!]?: ?%(type)s ?=| (?:As )?(?=\S+ :?=)%(type)s :?=|\[\w{0,16}\] ?="""
    rb"""| \{ get;[\w ;]{0,24}\} =| FOR \S{1,64} =)%(blank)s(?=[^\s=])"""
    rb"""|\(\w{0,4}\)[^\n=]{0,24}?(?:[:{]%(blank)sreturn|=>?) %(opens)s)"""
    # What a setting falls back on.
    rb"""|(?P<default>(?:(?:["']?[\])]{1,2})?%(blank)s(?:\|\|=?|\?\?=?|\?:|or|//=?) """
    rb"""|["']\)\.(?:unwrap_or|orElse|getOrElse|unwrap_or_else)\((?:\|_\| )?"""
    rb"""|(?:["']\)| by lazy) \{ | <<< )%(opens)s)"""
    # What a browser test types into a field.
    rb"""|(?P<typing>["'\]]{1,3}(?:\){1,2}\.(?:(?:fill|type|send_keys|sendKeys|setValue|val)\("""
    rb"""|value = )|(?<=\]["']), ?)%(opens)s)"""
    rb"""|(?P<compared>["'\])]{0,2}(?: ?[!=]==? ?| eq |\.(?i:equals)\(|\)\.to(?:Be|Equal)\()"""
    rb"""%(opens)s)"""
    rb"""|["'`\]*]{0,3}+(?:(?P<equals>=(?![=>]))"""
    rb"""|(?P<spaced>[ \t]*+(?:=>|:=|\?=|<-|=(?!=))[ \t]*+"""
    rb"""(?:%(blank)s(?:string\(\d+\) )?%(opens)s)?)"""
    rb"""|(?P<colon>(?:[ \t]*+:(?!:)|\xef\xbc\x9a)(?:\*\*)?[ \t]*+(?:[|>][+-]?%(next_line)s)?)"""
    rb"""|(?P<cell>[ \t]++(?:\||\xe2\x94\x82)[ \t]*+(?!\|))"""
    rb"""|(?P<prose>(?:%(owner)s:|%(owner)s?%(is)s:?"""
    rb"""| (?:-|->|\xe2\x80[\x93\x94]|\xe2\x86\x92))\s{1,4}+(?:%(tags)s)?|\xe6\x98\xaf ?))"""
    rb"""|(?P<call>(?=[({]))|(?P<space>[ \t]++(?:\\%(next_line)s)?|%(next_line)s- )|(?P<slash>/)"""
    % {
        b"attributes": _ATTRIBUTES,
        b"blank": BLANK,
        b"is": _IS,
        b"next_line": NEXT_LINE,
        b"opens": _OPENS,
        b"owner": _OWNER,
        b"tags": _INLINE_TAGS,
        b"type": _TYPE,
    }
)
ELEMENT_TEXT = lazy_regex(
    rb"(?<=CDATA\[)[^\n]{1,256}?(?=\s{0,64}\]\]>)|[^<\n]{1,8192}?(?=\s{0,64}(?:</|\]\]>))"
)
SHELL_DEFAULT = lazy_regex(rb"(?::[-=]?+|[=-])([^\s?+$}][^\s}]{0,256}+)\}")
PART_TEXT = lazy_regex(rb"[^\r]++(?=\r\n--)")
PARAMETER = lazy_regex(rb"""(?>[^\s&#"'`<>\\?)]++|\)(?!\]))++""")
SEGMENT = lazy_regex(rb"[\w-]++(?![+=]|\.\w)")
# Some tokens are an id and a secret with a colon between them, unlike a cache's `session:…`.
TOKEN = lazy_regex(rb"[\w+/.~%-]++(?:(?<=[\w-]{16})(?:::\w++)?:[\w-]{16,}+)?={0,2}")
CJK_STOP = "\N{IDEOGRAPHIC FULL STOP}|\N{FULLWIDTH COMMA}".encode()
# A word, up to where the next setting, a closing quote or tag, or a CJK comma or full stop starts.
WORD = lazy_regex(
    rb"""(?>(?>[^\s&;,"'`<\\\x1b\xe3\xef]++|(?!%s)[\xe3\xef])++"""
    rb"""|&(?![A-Za-z_][\w.-]{0,32}=|["'`])|["'`](?=\w)|<(?!/|br)"""
    rb"""|,(?![A-Za-z_][\w.-]{0,32}=|[a-z]{3}\w{0,32}:|["'`])"""
    rb"""|;(?![A-Za-z_][\w .-]{0,32}=|["'`])|\\(?![nrt"'])){1,16}+""" % CJK_STOP
)
PHRASE = lazy_regex(rb"[A-Za-z]{2,16}+(?> [A-Za-z\d]{1,16}+){2,23}+(?=;|\r?\n|\Z)")
SCHEME = lazy_regex(
    rb"(?i)(?:bearer|basic|bot|ssws|oauth|splunk|[a-z-]{0,16}(?:token|key)) ++(?:token=)?"
)
LOGIN = lazy_regex(rb"[\w.@-]{1,64}+:([^\s/:]\S*+)\Z")
# A user and a password as a pair of strings, which may be a list's item, or as `ann / password`.
LOGIN_PAIR = lazy_regex(
    rb"""(?:[\[,]\s{0,32}+)?"""
    rb"""[\[(]\s{0,32}+["'][\w.@-]{1,64}+["'],\s{0,32}+["']([^\s"']{1,256}+)["']\s{0,32}+[\])]"""
    rb"""|["'`]?[\w.@-]{1,64}+`? / `?([^\s"'`]{1,256}?)[.,]?(?![^\s"'`])"""
)
COOKIES = lazy_regex(rb"""(?:; ?)?([\w.-]{1,64})=([^\s;"'\\=]++=*)""")
