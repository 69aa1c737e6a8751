"""Passwords that only their position gives away: in options, in arguments, or before a host."""

import re
from collections.abc import Callable

from cassette.redact import looks, randomness, syntax
from cassette.redact.masks import MASK, Found
from cassette.redact.stand_ins import says_secret
from cassette.redact.vocabulary import rare_words
from cassette.values.regexes import lazy_regex

# What follows a literal, with the secret as the last group, and what that has to look like.
Place = tuple[bytes, Callable[[str], bool]]

_ARGUMENT = rb"""(?:'([^'\n]{1,256})'|"([^"\n]{1,256})"|([^\s'"`\\-][^\s'"`\\]{0,256}))"""
_WORD = rb"""(?:'[^'\n]{0,256}+'|"[^"\n]{0,256}+"|[^\s|;&'"]{1,256}+)"""
_SPACE = rb"(?: ++(?:\\%s)?)" % syntax.NEXT_LINE
_OPTIONS = rb"%s?(?:(?>(?>%s)++%s)){0,24}?" % (rb"(?:\\%s)" % syntax.NEXT_LINE, _WORD, _SPACE)
_PLAIN_OPTIONS = rb"(?>-\w++ )*+"
# What is printed for a program that reads a password.
_PIPED = (
    rb"""["']?[\w.-]{1,32}:([^\s"']{1,256})["']? ?\| ?(?:sudo )?chpasswd|(?:-n |\S?%s\S{0,3} )?"""
    + _ARGUMENT
    + rb" ?\| ?(?:sudo -S|[^\n|;&]{0,200}(?:--(?:password-stdin|with-token)|passwd --stdin"
    rb"|secrets? (?:create|set|put)))"
)
_SENT_AT_PROMPT = (
    rb"""(?:-\w++ )?["'][^"'\n]{0,64}?assword[^"'\n]{0,32}+["'][\s){]{1,32}+"""
    rb"""(?:\w{1,32}+\.)?send(?:line)?(?: -- |[ (])["']([^"'\\\n]{1,256}+)"""
)


def _after_user(signs: bytes) -> bytes:
    """The password in an argument such as `ann:password`."""
    return (
        rb"""(?:'[^\s'%s]{0,128}+[%s]([^'\n]{1,256})'|"?[^\s'"%s]{0,128}+[%s]([^\s'"`\\]{1,256}))"""
        % ((signs,) * 4)
    )


def _is_argued_password(value: str) -> bool:
    """Whether an argument is a password, where it may as well be a port, a mode or a name."""
    is_short_one = re.fullmatch(r"[A-Za-z]{3,}\d+", value) and not looks.is_technical(value)
    is_odd_word = re.fullmatch(r"[a-z]{8,}", value) and rare_words(value)
    is_likely = bool(is_short_one or is_odd_word) or looks.looks_chosen(value)
    return is_likely and looks.could_be_password(value)


# Programs that take a password after an option that does not say so.
_PASSWORD_OPTIONS = {
    rb"-p": (b"mysql ", b"mysqldump ", b"mysqladmin ", b"mariadb ", b"mariadb-dump ", b"7z "),
    rb"-p ": (
        *(b"docker login ", b"podman login ", b"registry login ", b"az login ", b"oc login "),
        *(b"twine upload ", b"-keychain ", b"beeline -u "),
        *(b"mongo ", b"mongosh ", b"mongodump ", b"mongorestore ", b"cqlsh ", b"cypher-shell "),
    ),
    rb"-P ": (
        *(b"sqlcmd ", b"bcp ", b"mosquitto_pub ", b"mosquitto_sub ", b"ipmitool ", b"zip "),
        b"security import ",
    ),
    rb"-a ": (b"redis-cli ", b"valkey-cli "),
    rb"-w ": (b"ldapsearch ", b"ldapadd ", b"ldapmodify ", b"ldapwhoami ", b"-generic-password "),
    rb"(?:pass:|-k )": (b"openssl ",),
    rb"-[NP] ": (b"ssh-keygen ",),
    rb"/p[ :]": (b"signtool ", b"xfreerdp "),
    rb"-t ": (b"doctl ", b"codecov "),
    rb"-k ": (b"nuget push ",),
    rb"--value ": (b"keyvault secret set ",),
}
COMMANDS: dict[bytes, Place] = {
    b"curl ": (
        _OPTIONS
        + rb"(?:-[A-Za-z]{0,4}[uU] ?|--(?:proxy-)?user[ =])"
        + rb"""(?:["']?([\w-]{20,}+):["']?(?!\S)|%s)""" % _after_user(b":"),
        looks.could_be_password,
    ),
    # Any program that is given a user, and then `-p`.
    **dict.fromkeys(
        (b" -u ", b" --user ", b" --username "),
        (
            rb"%s%s(?>-[^pP]\S*+ %s%s){0,3}+-[pP] %s" % (_WORD, _SPACE, _WORD, _SPACE, _ARGUMENT),
            looks.looks_made_up,
        ),
    ),
    **dict.fromkeys(
        (b"http -a ", b" --auth ", b"stats auth "),
        (rb"((?=\w*\d)\w{20,}+)(?!\S)|" + _after_user(b":"), looks.could_be_password),
    ),
    **dict.fromkeys((b"]:587 ", b"]:465 "), (_after_user(b":"), looks.looks_made_up)),  # Postfix
    b"chpasswd:": (
        rb"(?:\s++expire: \w++)?\s++list: \|\s++" + _after_user(b":"),
        _is_argued_password,
    ),
    **dict.fromkeys((b"expect ", b".expect("), (_SENT_AT_PROMPT, _is_argued_password)),
    b"smbclient ": (_OPTIONS + rb"-U ?" + _after_user(b"%"), looks.could_be_password),
    b"lftp ": (_OPTIONS + rb"-u ?" + _after_user(b","), looks.could_be_password),
    **dict.fromkeys(
        (b"sqlplus ", b"expdp ", b"impdp ", b"sqlldr "),
        (rb"(?:-\w+ )?\w{1,64}/([^\s@]{1,128})", looks.could_be_password),
    ),
    b"sshpass -p": (rb" ?" + _ARGUMENT, looks.could_be_password),
    b"htpasswd -": (
        rb"(?:(?=\w*n)\w*b\w* %s|\w*b\w* %s%s )%s %s"
        % (_PLAIN_OPTIONS, _PLAIN_OPTIONS, _WORD, _WORD, _ARGUMENT),
        looks.could_be_password,
    ),
    **dict.fromkeys(
        (b"rabbitmqctl add_user ", b"rabbitmqctl change_password ", b"net user "),
        (_WORD + b" " + _ARGUMENT, _is_argued_password),
    ),
    b"net use ": (
        rb"(?:\S: )?\\\S++ (?:/(?i:user):\S++ )?(?!/)%s" % _ARGUMENT,
        _is_argued_password,
    ),
    b"config pypi-token.": (rb"%s %s" % (_WORD, _ARGUMENT), looks.could_be_key),
    # Java's key stores take their passwords as arrays of characters.
    **dict.fromkeys(
        (b".load(", b".store(", b".init(", b".getkey("),
        (rb"""[^,;\n]{1,128}+, ?"([^"\n]{1,256}+)"\.toCharArray""", looks.could_be_password),
    ),
    b"config http-basic.": (rb"(?:%s ){2}%s" % (_WORD, _ARGUMENT), looks.could_be_password),
    **dict.fromkeys(
        (b"btoa(", b"buffer.from(", b"b64encode(", b"base64_encode("),
        (rb"""b?["'][\w.@-]{1,64}+:([^\s"']{1,256})["']""", _is_argued_password),
    ),
    b"mc alias set ": (rb"(?:%s ){3}%s" % (_WORD, _ARGUMENT), looks.could_be_password),
    b"convertto-securestring ": (
        rb"(?:-String |-AsPlainText |-Force ){0,3}%s(?= -|\)|\n|\Z)" % _ARGUMENT,
        _is_argued_password,
    ),
    **dict.fromkeys((b"echo ", b"printf "), (_PIPED, _is_argued_password)),
    b"identified by ": (
        rb"""(?:(?<=BY )|(?=[^\s)]{1,128}?(?: [\w ]{1,64}+)?;))(\w[^\s;'"`\\]{0,127})""",
        _is_argued_password,
    ),
    # WordPress' keys and salts, which hold spaces and every sign.
    b"define(": (
        rb" ?'[A-Z_]{1,24}_(?:KEY|SALT)', {0,16}'([^'\n]{32,128}+)'",
        lambda value: len(set(value)) >= 32 and len(set(re.findall(r"\W", value))) >= 6,
    ),
    **dict.fromkeys(
        (b"identified by '", b'identified by "'),
        (rb"""(?<=BY ['"])([^'"\n]{1,256})['"]|([^\s'"]{1,256})['"];""", looks.could_be_password),
    ),
    **dict.fromkeys(
        (b" login ", b"sonar.login=", b" unseal "),
        (rb"([\w.+/=-]{20,4096}+)(?!\S)", looks.is_key_and_no_id),
    ),
    b"register => ": (rb"[\w.-]{1,64}+:([^\s@:]{1,128}+)@", _is_argued_password),  # Asterisk
    b"user successfully reset.": (rb"\s{1,4}+New value: (\S{1,128}+)", looks.could_be_password),
    b"pragma key": (rb" ?= ?" + _ARGUMENT, looks.could_be_password),
}
for _option, _programs in _PASSWORD_OPTIONS.items():
    COMMANDS |= dict.fromkeys(_programs, (_OPTIONS + _option + _ARGUMENT, looks.could_be_password))

# Calls that take a password first.
_HASHES = (b"crypt.hash(", b"crypt.compare(", b"hashsync(", b"hashpw(", b"checkpw(")
# Redis' clients take a password alone. Elsewhere, a lone argument may name a way to log in.
_REDIS_AUTH = (b"edis.auth(", b"edis->auth(", b"edis:auth(", b" red:auth(")
# Calls that take an address first, so that the second of three arguments is the user.
_AFTER_ADDRESS = (b"getconnection(", b"mysqli(", b"new pdo(", b"sequelize(", b"dbi->connect(")
# Calls that take a user and then a password, or else a key, and what the password looks like.
CALLS: dict[bytes, Callable[[str], bool]] = {
    **dict.fromkeys(_HASHES, looks.is_key_and_no_id),
    **dict.fromkeys(
        (
            *(b"auth(", b"auth=(", b"auth = (", b"login(", b"authenticate(", b"authentication("),
            *(b"credential(", b"credentials(", b"_connect(", *_AFTER_ADDRESS),
            *(
                b"authprovider(",
                b"authhandler(",
                b"basic(",
                b"creds = (",
                b"credentials = (",
                b"wifi.begin(",
                b"signin(",
                b"sign_in(",
            ),
            *_REDIS_AUTH,
            *(b"jwt.sign(", b"jwt.verify(", b"jwt.encode(", b"jwt.decode("),
        ),
        _is_argued_password,
    ),
    **dict.fromkeys(
        (b"connect(", b"hmac(", b"create_user(", b"create_superuser("), looks.looks_made_up
    ),
    **dict.fromkeys(
        (
            b"client(",
            b"stripe(",
            b"fernet(",
            b"hmac.new(",
            b"keyspec(",
            b"api(",
            b"ai(",
            b"twilio(",
            b"totp(",
            b"algoliasearch(",
        ),
        looks.is_key_and_no_id,
    ),
}
_CALL_ARGUMENT = lazy_regex(
    rb"""\s{0,64}+(?:(?:Some\()?%s(?:\.\w{1,16}\(\)|\)(?=\)))?|\{[^{}]{0,128}+\}"""
    rb"""|[\w.$>-]{1,64}+(?:[(\[][^()\[\]]{0,64}+[)\]])?)\s{0,64}+[,)]""" % syntax.STRING
)

_LONGEST_LOGIN = 330
_BEFORE_HOST = lazy_regex(rb"""(?<=[^\s"'])@[\w\[/]""")
_URL_LOGIN = lazy_regex(
    rb"""://(?:(?P<token>[\w-]{20,128}+|REDACTED)(?::(?:x-oauth-basic|api_token|[xX])?)?"""
    rb"""|(?P<user>[\w.%+=,-]{0,128}+(?:@[\w.-]{1,64}+)?):(?!\d{1,5}[/?#,]|(?P=user)@)"""
    rb"""(?P<password>[^\s"'\\]{1,128}?))@(?=[\w\[/])(?![^\s/"'\\,;]{0,64}@)"""
)
_BARE_LOGIN = lazy_regex(
    rb"""(?<![\w.:/@%-])(?P<user>[A-Za-z_][\w.-]{0,63}+):(?!//)(?P<word>[^\s"'`:\\]{1,128}+)\Z"""
)
_LABEL = lazy_regex(
    rb"(?i)\w*(?:mail|mailto|account|address)|from|to|b?cc|sips?|xmpp|acct|ssh|s?ftp|host|npm|git"
    rb"|(?:\w+-|[cm])?id|.+\.(?:txt|csv|log|md|json|ya?ml|py|js)"
)
_SERVER = lazy_regex(
    rb"@(?:\d{1,3}(?:\.\d{1,3}){3}\b|localhost\b|(?!sha\d)[a-z][\w.-]{0,128}+(?::\d{2,5}\b|/\w)"
    rb"|(?:s?ftp|db|database|(?:my|pg)?sql|postgres|redis|mongo|proxy|smtp|imap|api|git|host|server)"
    rb"(?![a-z])|[\w.-]{1,128}\.(?:internal|local|lan)\b)"
)
_DOMAIN = lazy_regex(rb"@[\w.-]{1,128}\.[a-z]{2,12}\b")
_MAILBOX = lazy_regex(r"[\w.+=%<(\[-]+")


def secret_argument(data: bytes, start: int, call: bytes) -> Found | None:
    """The password or key among the first three arguments, which start at `start`."""
    arguments: list[re.Match[bytes]] = []
    argument = _CALL_ARGUMENT.match(data, start)
    while argument and len(arguments) < 3:
        arguments.append(argument)
        if argument[0].endswith(b")"):
            break
        argument = _CALL_ARGUMENT.match(data, argument.end())
    for argument in reversed(arguments):
        if argument.lastgroup is None:
            continue
        value = argument[argument.lastgroup]
        if MASK in value:
            return None
        if _test_for(argument, arguments, call)(value.decode(errors="replace")):
            return Found(*argument.span(argument.lastgroup))
    return None


def _test_for(
    argument: re.Match[bytes], arguments: list[re.Match[bytes]], call: bytes
) -> Callable[[str], bool]:
    """What an argument has to look like. The first is a user or a host, unless it is alone."""
    if argument is arguments[0]:
        is_alone = len(arguments) == 1
        if call in _HASHES:
            return _is_argued_password
        if is_alone and call in _REDIS_AUTH:
            return lambda value: looks.could_be_password(value) and not looks.is_technical(value)
        return _is_lone_password if is_alone and call == b"auth(" else looks.is_key_and_no_id
    if call in _AFTER_ADDRESS and len(arguments) == 3 and argument is arguments[1]:
        return looks.is_key_and_no_id
    if call == b"connect(" and len(arguments) == 3 and argument is arguments[2]:
        host, user, _ = arguments
        if host.lastgroup and user.lastgroup and not user[user.lastgroup].isdigit():
            return _is_third_password
    return CALLS[call]


def _is_third_password(value: str) -> bool:
    """Whether what follows a host and a user is a password, and no database's name."""
    is_numbered = value[-1:].isdigit() and not value.islower() and looks.looks_chosen(value)
    return is_numbered or looks.looks_made_up(value) or looks.is_joined_passphrase(value)


def _is_lone_password(value: str) -> bool:
    is_odd = bool(rare_words(value)) and not says_secret(value)
    return looks.is_key_and_no_id(value) or (is_odd and looks.looks_made_up(value))


def may_end_login(data: bytes, at: int) -> bool:
    """A quick look at an `@`, which rules out decorators, mentions and most mail addresses."""
    if not _BEFORE_HOST.match(data, at):
        return False
    start = max(at - _LONGEST_LOGIN, 0)
    colon = data.rfind(b":", start, at)
    return colon >= 0 and data.find(b" ", colon, at) < 0


def password_before_host(data: bytes, at: int) -> Found | None:
    """The password of `user:password@host`, with or without a scheme, whose `@` is at `at`."""
    start = max(at - _LONGEST_LOGIN, 0)
    scheme = data.rfind(b"://", start, at)
    login = _URL_LOGIN.match(data, scheme) if scheme >= 0 else None
    if login is None or login.end() <= at:
        login = _BARE_LOGIN.search(data, start, at)
    if login is None:
        return None
    group = login.lastgroup or 0
    value = login[group].decode(errors="replace")
    if group == "token":
        is_secret = looks.is_token(value)
    elif group == "password" or data.startswith(b"@tcp(", at):  # as Go's MySQL driver has it
        is_secret = looks.could_be_password(value)
    else:
        is_secret = _is_login(data, at, login["user"], value)
    if is_secret and not value.startswith(MASK.decode()):
        return Found(*login.span(group))
    return None


def _is_login(data: bytes, at: int, user: bytes, password: str) -> bool:
    """Whether `a:b@c` is no label with a mail address: `c` is a server, or `b` is no mailbox."""
    if _LABEL.fullmatch(user) or not _is_argued_password(password):
        return False
    if _SERVER.match(data, at):
        return True
    is_mailbox = _MAILBOX.fullmatch(password) and (
        password.islower() or not randomness.is_random(password)
    )
    return not is_mailbox and _DOMAIN.match(data, at) is not None
