"""The words that programs, their messages and their manuals are made of.

A variable, a type or a label keeps to these. A person who makes up a password seldom does, so
`velvetAnchor3` and `newLogin3` can be told apart though they are written alike. The list holds
the words that most packages of Python, JavaScript and Perl use, and those of logins and forms.
"""

from functools import cache

from cassette.values.regexes import lazy_regex

PIECE = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SHORTEST_WORD = 3
_LONGEST_READ = 256
# Each ending of an inflected word, and what its stem may have in that place.
_ENDINGS = (
    *(("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ly", "")),
    *(("ed", ""), ("ed", "e"), ("ied", "y"), ("ing", ""), ("ing", "e")),
)


def rare_words(value: str) -> list[str]:
    """The words of a value that programs seldom use."""
    words = [piece.lower() for piece in PIECE.findall(value, 0, _LONGEST_READ) if piece.isalpha()]
    return [word for word in words if len(word) >= _SHORTEST_WORD and not _is_common(word)]


def _is_common(word: str) -> bool:
    """Whether a word is in the list, or is two such words written together."""
    if _is_listed(word):
        return True
    cuts = range(_SHORTEST_WORD, len(word) - _SHORTEST_WORD + 1)
    return any(word[:cut] in _stems() and _is_listed(word[cut:]) for cut in cuts)


def _is_listed(word: str) -> bool:
    return any(
        word.removesuffix(ending) + stem_end in _stems()
        for ending, stem_end in _ENDINGS
        if word.endswith(ending)
    )


@cache
def _stems() -> frozenset[str]:
    return frozenset(_STEMS.split())


_STEMS = """
able abort about above abs absolute abstract accept acceptable access accessible according account
across act action active actual add addition additional addr address adjust admin administrator
advance affect after again against age agent ahead algorithm alias align alive all allow almost
alone along alpha already also alt alternate alternative although always ambiguous among amount and
annotation anonymous another answer any anymore anyone anything anyway anywhere apache api app
appear append applicable application approach appropriate approved arbitrary archive are arg argon
argument argv around array ascii ask assert assertion assign assignment associated assume ast async
attach attempt attr attribute audience auth authentication author auto automatic automatically
available avoid await aware away back backend background backslash backup backward bad badge bare
base bash basic basically basis batch bcrypt bearer because become been before begin beginning
behave behavior behaviour behind being belongs below best beta better between beyond big bin binary
bind bit blank blob block body bool boolean both bottom bound boundary box brackets branch breach
break broken browser buf buffer bug build built but button bypass byte cache calculate call
callable callback caller came can candidate cannot canonical capture care case cast catch category
caught cause center certain chain change changelog char character charset check child children
choice choose chosen chr chunk cipher circular claim class classifier clause clean cleanup clear
cli client clone close closure cls cluster cmd cmp code collect collection colon color column com
combination combine come comma command comment commit common compare comparison compat
compatibility compatible compile compiler complete completion complex complicated component
compress compression compromise compute concrete concurrent condition conditional config
configurable configuration configure confirm confirmation conflict connect connection consider
consistency consistent consists console const constant construct construction constructor consume
contact contain container content context continue contract contributing contributors control
controller convenience convenient convention conversion convert copy copyright core correct
correspond cost could count counter course cover coverage cpu crash create creation credential
critical cross ctx cur current custom customer cut cwd cycle dashboard data database date datetime
day deal debug debugging dec decide decimal declaration declare decode decoder decorator decrypt
deep def default define definition del delay delete delimiter delta depend dependency dependent
deploy deprecated deprecation depth derived desc describe description descriptor design desired
dest destination detail detect detection determine dev developer development device dialog dict
dictionary did die diff differ difference different digest digit dir direct directory dirname
disable discard disk dispatch display dist distinct distinguish distribute distribution doc
docstring document documentation does doing domain done dot double down download drop dropped dto
due dummy dump duplicate duration during dynamic dynamically each earlier early easier easily easy
edge edit effect effective efficient effort eight either element eleven elif else email embedded
emit emitted empty enable encode encountered encrypt end endpoint enforce enough ensure enter
entire entry enum enumerate env environ environment eof equal equality equivalent err error escape
especially etc eval evaluate even event eventually ever every everything exact example exc exceed
except exception exclude exclusive exec executable execute execution exist exit exp expand expect
expensive experimental expire explicit export expose expr express expression ext extend extension
external extra extract eye fact factor factory fail failure fake fall fallback false family far
fast faster fatal feature feed fetch few field figure file filename filesystem fill filter final
find fine finish first fit fitness fix flag flat float floor flow flush fmt follow for force forget
forgot fork form format formatted formatter formatting forward found four fraction fragment frame
framework free fresh from front frozen ftp full fully func function functionality further future
garbage gen general generate generation generator generic get getting git github give given glob
global goes going good google got granted graph greater grep group guarantee guard guess guest
guide hack had half hand handle handler happen hard has hash hashable have head header held hello
help helper helpful hence here hex hidden hide high higher highest hint history hit hold home
homepage hook host hostname how however href html http hub human icon idea identical identifier
identify identity ids idx ignore illegal image imap img immediately immutable impl implement
implementation implicit implied implies import important impossible improve inc include incoming
incompatible incomplete incorrect increase increment indent indentation independent index indicate
indices indirect individual inf infinite infinity info information inherit inheritance init initial
initialization initialize inline inner input insensitive insert inside inspect install installation
instance instantiate instead int integer intended interactive interface intermediate internal
internet interpret interpreter interrupt into introduced invalid invocation invoke iso issue item
iter iterable iterate iteration iterator its itself job join json just jwt keep kept key keyboard
keychain keyring keystore keyword kind know known kwargs label lambda language large larger last
later latest latin latter layer lazy ldap lead leak least leave left legacy legal len length less
let letter level liable lib library license like limit limitations line link linux list literal
little live load loader local locale localhost location lock log logger logging logic logical login
logon long longer longest look lookup loop loss lost lot low lower lowercase mac machine made mail
main maintain maintainer major make malformed manage management manager mandatory manual many map
mapped mapping mark markdown marker mask master match math matter max maximum may maybe mdp mean
meaningful meant mechanism member memory merge message meta metadata meth method mfa microsoft
middle might min minimal minimum minor minus minutes misc mismatch missing mit mix mobile mod mode
model modification modify module mongo more most move msg much multi multiple must mutable mutually
mysql name namespace native necessarily necessary need negative neither nested net network never
new newer newline next nice nine node non nonce none nor normal normalization normalize not
notation note nothing notice now null num number numeric oauth obj object obtain occur occurred
occurrence odd off official offset often old older omit omitted once one only onto oops open
operating operation operator opt optimization optimize option optional ord order ordinary org orig
origin original other otherwise otp our out outer output outside over overflow overhead overlap
overload overridden override overwrite own owner pack package pad padding page pair parallel param
parameter parent parse parser part partial particular partition party pass passe password past
patch path pathname pattern payload pbkdf pending people pepper per percent perform performance
perhaps period perl permission permitted phase phone pick pickle pip pipe pkg place placeholder
plain plaintext platform please plugin plus point pointer policy pool pop populate port portal
portion pos position positional positive posix possibility possible possibly post postgres
potential power practice pragma pre precedence preceding precision prefer preferred prefix prepare
prepend presence present preserve pretty prev prevent previous primarily primary print prior
priority private probably problem process prod produce production profile program programming
progress project prompt propagate proper property protected proto protocol prototype provide proxy
pseudo public publish pull pure purpose push put python qualified query question queue quick quite
quote race raise random range rather raw reach read readable reader readline readme ready real
reason reasonable receive recent recognize recommended record recurse recursion recursive redirect
redis reduce redundant ref refer reference reflect reg regardless regex regexp register registry
regular reject related relative release relevant rely remain remainder remember remote removal
remove rename render repeat replace replacement replica report repository repr represent
representation req request require requirements res reserved reset resolution resolve resource
respect respectively response responsible rest restore restriction result ret retain retrieve retry
return retype reuse reverse revoke rewrite rfc right risk root rotate round routine row rule run
running runtime safe safety salt same sample save say scalar scale scan schema scheme scope screen
script scrypt sealed search sec second secret section secure security see seek seem seen segment
select self semantics send sense sensitive sent sentinel sep separate separator seq sequence
serialization serialize series serve server service session set setter setting setup seven several
sha shall share shell shift short shortcut shorter should show shown shutdown side sig sign signal
signature significant signin signup silently similar simple simpler simplified simply since single
site situation six sixteen size skip skipped skipping slash sleep slice slightly slot slow slower
small smaller sms smtp socket software some someone something sometimes somewhere soon sorry sort
source space span spec special specific specifically specification specify speed split sql src ssh
ssl sso stable stack staff staging standard start startup stat state statement static status stay
std stderr stdin stdout step still stop stopped storage store str strategy stream strength strict
stringify strip stripped strong struct structure stuff style sub subclass subject submit subprocess
subsequent subset substitute success successful such suffix suitable suite sum summary super supply
support suppress sure svg switch symbol sync synopsis syntax sys system tab table tag tail take
taken target task team tell temp tempfile template temporarily temporary ten tenant term terminal
terminate test text than that the their them themselves then there therefore these they think third
this those though thread three threshold through throw thrown thus time timeout timestamp title tls
tmp todo together toggle token too tool top topic total trace traceback track tracker trailing
transfer transform translate treat trigger trim true truncate trust try tuple turn twelve twice two
txt type typeof typical unable unavailable unchanged undef undefined under underlying underscore
understand unexpected unfortunately unicode union unique unit universal unix unknown unless unlike
unlink unlock unnecessary unpack unrecognized unsafe unset unsigned unspecified unsupported until
unused update upgrade upon upper uppercase uri url usable usage use useful user username usr usual
utc utf util utility val valid validate validation validator value var variable variant various
vault verbose verify version very via view virtual visible void vpn wait walk wallet want warn was
way weak web weird well were what whatever when whenever where whereas whether which while
whitespace who whole whose why wide widget width wifi wiki will win window wish with within without
word work workaround workflows world would wrap wrapped wrapper wrapping writable write writer
written wrong xml year yes yet yield you your yourself zero zip
"""
