"""E-mail addresses, told apart from matrix products, package versions and the user part of a URL."""

import re
from collections.abc import Iterator

from curation.privacy.cues import Cue
from curation.privacy.settings import Hit
from curation.suffixes import mail_suffix

# Latin, Greek and Cyrillic: in Chinese, Japanese, Korean or Thai, no space parts such an address from its sentence.
LETTER = r"A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u036f\u0386-\u0481\u048a-\u04ff\u1e00-\u1eff"
LABEL = rf"[{LETTER}][{LETTER}-]{{0,62}}+"
LONGEST_MAILBOX = 64  # RFC 5321, 4.5.3.1.1.
_DOMAIN = re.compile(rf"@({LABEL}(?:\.{LABEL}){{1,7}})")
# Matched against the reversed text, so it starts at the @. The apostrophe is for O'Brien and D'Arcy.
_REVERSED_MAILBOX = re.compile(rf"(?:[{LETTER}_+-]|\.(?!\.)|'(?=[oOdD]))*[{LETTER}]")
# Where a domain may end when the next sentence follows with no space: `jo@x.org.Call` and `jo@x.orgPhone`.
_DOMAIN_END = re.compile(r"[.-]|(?<=[a-z])(?=[^a-z])|\Z")

# Addresses written wholly in another script (RFC 6531): Armenian to Thai, Georgian, kana, Han and Hangul.
_OTHER_LETTER = (
    r"\u0561-\u0587\u05d0-\u05ea\u0620-\u065f\u066e-\u06d3\u0900-\u0963\u0971-\u0e4e\u10d0-\u10fa\u3041-\ud7a3"
)
_OTHER_DOMAIN = re.compile(rf"@[{_OTHER_LETTER}]{{1,63}}+\.([{_OTHER_LETTER}]{{2,12}}|[a-z]{{2,12}})")
_OTHER_MAILBOX = re.compile(rf"(?:[{_OTHER_LETTER}.]{{1,16}}|[{LETTER}][{LETTER}._+-]*)\Z")

_AFTER_SCHEME = re.compile(r"://(?:(?P<user>[^\s/?#:]*+:)(?!\d*[/?#])[^\s@]*+)?[^\s/?#]*+\Z")
_MORE_USER_PART = re.compile(r"(?::[^\s/@]*)?@")

MAIL_CUE = Cue(
    r"\w*mail\w*|contact\w*|write|send|reach|address|cc|courriel|correo|kontakt\w*|escri[bv]\w+|scriv\w+|[eé]cri\w+"
    r"|schreib\w*|почт\w+|пишите",
    unspaced="邮箱|郵箱|邮件|メール|메일",
    then=r"(?:[\W_]{1,4}[^\W\d]{1,9}){0,3}[\W_]{0,5}",
    reach=50,
)
_VERSION = re.compile(r"latest\.|v?\d+\.\d|v\d+\.|\d(?:\.\d)?x\.")
_MODULE = re.compile(r"(?:self|np|jnp|torch|tf)\.")
# Top-level domains that are also the names of attributes or file types. Under the first group, nobody has mail.
_ATTRIBUTES = dict.fromkeys(
    re.findall(r"\w+", "data dot map next read save search select call target prod zip mov"), 2
) | dict.fromkeys(
    re.findall(r"\w+", "to id mt mm mv ge gt lt ne py sh md name run post new cat fit show style total page date"), 1
)
_USED_AS_VALUE = re.compile(r"[\w.]*[(\[$]|_| ?[*/^] ?[\w(]| [-+@] [\w(]")
_IN_EXPRESSION = re.compile(r"(?:[\w\])] ?(?:[-+*/]?=|<-) ?|\breturn |[\w)] [+*] |\w\()[(-]*\Z")


def find_emails(text: str) -> Iterator[Hit]:
    if "@" not in text:
        return
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        mailbox = _REVERSED_MAILBOX.match(text[max(0, at - LONGEST_MAILBOX) : at][::-1])
        if not mailbox or mailbox[0] == "tig":  # git@host is a remote.
            continue
        start = at - mailbox.end()
        ends = [at + 1 + end.start() for end in _DOMAIN_END.finditer(domain[1])]
        end = next((end for end in reversed(ends[:12]) if mail_suffix(text[at + 1 : end])), None)
        if end is None:
            continue
        in_url = _AFTER_SCHEME.search(text, max(0, at - 200), at)
        if in_url and not _MORE_USER_PART.match(text, end):
            # What follows the @ is the URL's host. What precedes it is a user, or a password and so a secret.
            if not in_url["user"]:
                yield Hit(start, at, "email")
        elif not is_code(text, start, end, text[start:at], text[at + 1 : end]):
            yield Hit(start, end, "email")
    yield from _find_in_other_scripts(text)


def is_code(text: str, start: int, end: int, mailbox: str, host: str) -> bool:
    """Whether what has the form of an address is `W@x.to(device)`, `cells@meta.data` or `vue@3.0.0-rc.dev`."""
    suffix = mail_suffix(host)
    if _MODULE.match(host) and suffix not in ("com", "org"):
        return True
    if suffix in ("com", "org", "edu", "gov"):
        return False
    if _VERSION.match(host) or mailbox.endswith(".git"):
        return True
    signs = (
        _ATTRIBUTES.get(suffix, 0)
        + bool(_USED_AS_VALUE.match(text, end))
        + bool(_IN_EXPRESSION.search(text, max(0, start - 12), start))
        + (len(mailbox) + len(host.partition(".")[0]) <= 3 or mailbox in ("this", "super", "return"))
    )
    return signs >= 2 and not MAIL_CUE.before(text, start)


def _find_in_other_scripts(text: str) -> Iterator[Hit]:
    for domain in _OTHER_DOMAIN.finditer(text):
        at = domain.start()
        ends = range(domain.end(), domain.start(1) + 1, -1)
        end = next((end for end in ends if mail_suffix(text[at + 1 : end])), None)
        if end and (mailbox := _OTHER_MAILBOX.search(text, max(0, at - LONGEST_MAILBOX), at)):
            yield Hit(mailbox.start(), end, "email")
