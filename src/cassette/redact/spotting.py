"""Spots where a text mentions the name of a secret, and rules out most places at a glance."""

from string import ascii_letters, digits

from cassette.redact import names
from cassette.redact.mentions import Mention
from cassette.values.regexes import lazy_regex

# Every name of a secret has one of these in it.
NAME_WORDS = (
    *(b"key", b"token", b"secret", b"password", b"passwd", b"passphrase", b"passcode", b"pass"),
    *(b"pwd", b"cookie", b"auth", b"authorization", b"assertion", b"credential", b"creds"),
    *(b"signature", b"verifier", b"keymaterial", b"mnemonic", b"phrase", b"_salt", b"api_hash"),
    *(b"pincode", b"pin_code", b"pinnumber", b"pin_number", b"recovery_codes", b"backup_codes"),
    *(b"recoverycodes", b"backupcodes", b"authtok", b"pepper"),
    *(word.encode() for word in names.PASSWORD_IN_OTHER_LANGUAGES),
)
# Base64 and code are full of these, so they are only looked for with the sign that ends a name.
SHORT_WORDS = (b"pw", b"psk", b"sig", b"jwt", b"code", b"pin", b"_pat", b"_sk")
_TELLING = rb"(?i:(?<=password)|(?<=passwd)|(?<=pwd)|(?<=api_key)|(?<=apikey)|(?<=secret))"
# A common word in a sentence that goes on with short words only.
_IN_SENTENCE = (
    rb"(?:(?<=[ _]key)|(?<=keys)|(?<=token)|(?<=tokens)|(?<=auth)|(?<=credentials)|(?<=credential))"
    rb"(?<!api_key)(?<![_-]token)(?= [a-z]\S{0,15}+ [^/])(?> \S{1,15}+){2,24}+\n"
)
# The rest of a name, which may say whose secret it is, if a value could come after it. Most hits
# end here, in the middle of another word or as a plain variable. `code` is a name only alone.
NAME_END = lazy_regex(
    rb"""(?<=code)(?<![a-mo-z_]code)(?=[\\"'=:&%%]| =)"""
    rb"""|(?i:(?<!code)|(?<=passcode|pin_code)|(?<=pincode))(?i:[_-]?%(qualifier)s)?"""
    rb"""(?!%(sentence)s)"""
    rb"""(?:(?:%(telling)s|(?<=KEY)|(?<=TOKEN)|(?<=s_token))"""
    rb"""(?:[_-][\w-]{1,32}+|(?<=[a-z])(?>[A-Z][a-z]{2,12}+){1,3}+))?"""
    rb"""(?=[ \t\\"'`=:<>*?!\[{|&%%\x1b\xe2\xe6\xef]|\((?!\)[^ :]|self)|\][^\s,)]|\] ="""
    rb"""|(?:(?<=s)\]|(?i:(?<=[ ,]key)|(?<=[ ,]token)))\r?\n"""
    rb"""|(?<![a-z]pw)(?<!sig)/[\w-]{8}"""
    rb"""|, ?(?:<<)?\\*+["']|,\w|\r?\n {0,32}+- """
    rb"""|(?:%(telling)s|(?<=_(?i:token))|(?<=_KEY)|(?<=_PASS))"""
    rb"""(?:[,;)\r\n]|\.(?i:eq)|\Z))"""
    % {b"qualifier": names.QUALIFIER.encode(), b"telling": _TELLING, b"sentence": _IN_SENTENCE}
)

_NAME_CHARACTERS = f"{ascii_letters}{digits}_-".encode()
_PARTS_OF_JUPYTER = (b"serverapp", b"notebookapp", b"labapp", b"identityprovider")
# In prose and in dotted names, the word before `key` or `token` is part of the name.
_KINDS_OF_KEY = frozenset(
    b"api access secret private auth client refresh bot license licence encryption signing master"
    b" app subscription unseal recovery seed shared public".split()
    + [dashes + part for part in _PARTS_OF_JUPYTER for dashes in (b"", b"--")]
)
# Only a generated value counts under a doubtful name. It is on this line, or the line goes on.
_MAY_HOLD_KEY = lazy_regex(
    rb"[^\n]{0,96}?(?:(?<![\w+/-])(?=[\w+/.-]{16})[a-z_+/.-]{0,16}+[A-Z\d]|[\]:\[{(,>\"']\r?\n)"
    rb"|[ \t]*+[|\t\r\n\xe2]|,\w|/"
)
_VERB_GOES_ON = lazy_regex(rb" (?:[\w`]|:\S)")
_KIND_OF_PASS = lazy_regex(rb"(?i)\b(?:boarding|day|season|ski|travel|render|forward|backward) \Z")
_WORD_FOLLOWS = lazy_regex(rb" [A-Z]?[a-z]++(?!(?: \S{1,64}+)? / )[ \n.,]")
_OTHER_LANGUAGES = tuple(word.encode().lower() for word in names.PASSWORD_IN_OTHER_LANGUAGES)


def mention_at(data: bytes, end: int) -> Mention | None:
    """The name that ends at `end`, if it may hold a secret."""
    before = data[max(end - 64, 0) : end]
    if before.lower().endswith(_OTHER_LANGUAGES):
        return Mention(data, "pass", "likely password", end, end)
    lead = before.rstrip(_NAME_CHARACTERS)
    is_option = before.startswith(b"-", len(lead))
    if lead.endswith((b" ", b".")) and not is_option:
        earlier = lead[:-1].rstrip(_NAME_CHARACTERS)
        if lead[len(earlier) : -1].lower() in _KINDS_OF_KEY:
            lead = earlier
    name = before[len(lead) :].decode()
    if lead.endswith(b"\\") and name.startswith(("n", "t")):
        name = name[1:]
    kind = names.kind_of(name)
    if kind is None:
        return None
    is_word_pass = name.lower() == "pass" and not lead.endswith(b"<")
    if is_word_pass and (_VERB_GOES_ON.match(data, end) or _KIND_OF_PASS.search(lead[-10:])):
        return None
    if kind == "doubtful" and not _may_hold_secret(data, name, end):
        return None
    return Mention(data, name, kind, end - len(name), end)


def _may_hold_secret(data: bytes, name: str, end: int) -> bool:
    """A quick look ahead, which rules out most of the doubtful names."""
    if data.startswith(b"=", end) or _MAY_HOLD_KEY.match(data, end):
        return True
    return not names.needs_key(name) and not _WORD_FOLLOWS.match(data, end)
