import json
import unicodedata
from urllib.parse import quote

import pytest

from curation.privacy import PiiSettings, find_pii, known_values, scrub, scrub_metadata, scrub_url

SETTINGS = PiiSettings()


def marked(text):
    """The text without the marks « and », and with a placeholder for what they enclose."""
    before, _, rest = text.partition("«")
    value, _, after = rest.partition("»")
    return before + value + after, f"{before}<EMAIL_ADDRESS>{after}"


@pytest.mark.parametrize(
    "text",
    [
        "To book, write to «ines.varga at oakmere dot org» today.",
        "Ask «tom.reed AT oakmere DOT com».",
        "The editor «ines dot varga at mail dot oakmere dot co dot uk» replies.",
        "Questions go to «ines at oakmere dot org».",
        "My address is «ines at oakmere dot studio».",
        "Email me at «ines at oakmere.org» or call.",
        "E-mail: «INES AT OAKMERE DOT ORG»",
        "Write to «Ines Dot Varga At Oakmere Dot Org».",
        "She uses «ivarga82 at gmail.com» now.",
        "Author: «ines.varga at oakmere.org»",
        "Ines Varga <«ines AT oakmere.org»>",
        "Ines («ines at cs dot oak-mere dot edu»)",
        "Try «ines underscore varga at oak dash mere dot net».",
        "See «ines@oakmere dot org».",
        "See «ines dot varga@oakmere.org».",
        "Mail «ines @ oakmere.org» now",
        "Mail «ines @ oakmere . org» now",
        "Or «ines ( at ) oakmere ( dot ) org».",
        "Or «ines[dot]varga[At]oakmere[Dot]org».",
        'Or «ines "at" oakmere "dot" org».',
        "Or «ines /at/ oakmere /dot/ org».",
        "Or «ines  at  oakmere  dot  org».",
        "Or «ines&commat;oakmere&period;org».",
        "It is run by «ines at oakmere dot org».",
        "Thanks, and «ines.varga at oakmere.org» knows more.",
        "Or «ines{at}oakmere.org».",
        "Or «ines <at> oakmere <dot> org».",
        "Or «ines at oakmere (dot) org».",
        "Or «ines (at) oakmere dot org».",
        "Or «ines[@]oakmere[.]org».",
        "Or «ines_at_oakmere_dot_org».",
        "Or «ines-at-oakmere-dot-org».",
        "Or «ines -at- oakmere -dot- org».",
        "Or «inesAToakmereDOTorg».",
        "Mail «ravi at the rate oakmere dot in» please",
        "Escribe a «ines.varga arroba roble punto es» hoy.",
        "Fale com «ines arroba carvalho ponto com ponto br».",
        "Écrivez à «ines point varga arobase chene point fr».",
        "Écrivez à «ines chez chene point fr».",
        "Scrivi a «ines chiocciola quercia punto it».",
        "Schreiben Sie an «ines (ät) eiche (Punkt) de».",
        "Schreiben Sie an «ines at eiche punkt de».",
        "Mail naar «ines apenstaartje eik punt nl».",
        "Pisz: «ines małpa dab kropka pl».",
        "Пишите: «ines собака yandex точка ru».",
        "邮箱：«zhangwei#163.com»（把#换成@）",
        "请写信到 «张伟@例子.中国»联系",
        "पता «संपर्क@डाटामेल.भारत» है",
        "Ask «hans@eiche.de»(Büro)",
        "Ask «budi@kampus.ac.id»(dosen)",
        "email = «ines@oakmere.name»",
        'send(to="«ines@oakmere.to»")',
        "Ask «a@b.co».",
        "Ask «in\u200ces@oak\u2060mere.org».",
        "http://oakmere.org:8080/u/«ines@oakmere.org»",
        "https://oakmere.org?to=«ines@oakmere.org»",
    ],
)
def test_an_address_goes_however_it_is_spelled(text):
    given, expected = marked(text)
    assert scrub(given, SETTINGS) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Visit us at oakmere dot org. Look at the dot com bubble. I work at Amazon dot com.",
        "Get more recipes at oakmere dot com, or go to register at oakmere dot org slash join.",
        "Water at boiling point is steam. Then, aim at red dot to fire. Note: CO2 at triple point is odd.",
        "It is available at github.com, and Node.js at nodejs.org. Contact us at oakmere.org.",
        "Write to the team at oakmere.org/contact. Sign in at mail.google.com. An engineer @ Amazon.com",
        "Send the form at www.oakmere.org. READ MORE AT OAKMERE.ORG. Tickets, prices at oakmere.org",
        "y = W@x.to(device) + b",
        "scores = query@keys.mT",
        "out = hidden@weight.to(dtype)",
        "return inputs@layer.weight.data",
        "h = x @ w.to(device); z = x_t @ proj.data; out = self.w @ head.net(x)",
        "print(A@B.dot(v), Q@K.T.to(dev), a@b.gt(0))",
        "head(cells@meta.data); this@Screen.run { }",
        'source = "import x\\n@app.post(path)"',
        "npm i vue@3.0.0-beta.dev left-pad@1.3.0.zip tool@v2.sh; logo@2x.ai",
        "npx make-app@latest.dev; see https://oakmere.org/at/shop.de",
        "Contact: www.bistro-chez-ines.net, or write to dinner-at-eight.org",
        "Contact Ines at work . It is quicker .",
        "回复@张伟.你好",
    ],
)
def test_sentences_and_code_that_look_like_addresses_stay(text):
    assert scrub(text, SETTINGS) == text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ann:pw@f.com/", "https://ann:<SECRET>@f.com/"),
        ("ftp://ann:s3cr.et-x@files.f.co.uk:21/a", "ftp://ann:<SECRET>@files.f.co.uk:21/a"),
        ("https://ann:p%40s%2Fs@f.com/a", "https://ann:<SECRET>@f.com/a"),
        ("https://ann:p@ss.to@f.com/a", "https://ann:<SECRET>@f.com/a"),
        ("https://ann:$ecret1@f.com", "https://ann:<SECRET>@f.com"),
        ("https://ann:ann@f.com", "https://ann:<SECRET>@f.com"),
        ("https://ann:1234@f.com", "https://ann:<SECRET>@f.com"),
        ("https://ann.lee@f.com/", "https://<EMAIL_ADDRESS>@f.com/"),
        ("https://ann%40x.org:pw@f.com/", "https://<EMAIL_ADDRESS>:<SECRET>@f.com/"),
        ("https://ann:pw@f.com/?to=jo@x.org", "https://ann:<SECRET>@f.com/?to=<EMAIL_ADDRESS>"),
        ("https://user:${PASSWORD}@f.com/", "https://user:${PASSWORD}@f.com/"),
    ],
)
def test_a_url_loses_its_password_and_keeps_its_host(url, expected):
    assert scrub_url(url, SETTINGS) == expected
    assert scrub(f"Open {url} now.", SETTINGS) == f"Open {expected} now."
    assert json.loads(scrub_metadata(json.dumps({"link": url}), SETTINGS)) == {"link": expected}


def test_a_host_after_a_user_stays_though_it_is_numeric_or_part_of_a_known_address():
    assert scrub_url("http://ann:pw@93.184.216.34/", SETTINGS) == "http://ann:<SECRET>@93.184.216.34/"
    text = "Write to ann@f.com."
    known = known_values(text, find_pii(text, SETTINGS))
    assert scrub_url("https://ann@f.com/", SETTINGS, known) == "https://<EMAIL_ADDRESS>@f.com/"


@pytest.mark.parametrize("address", ["josé@café.fr", "zoë.müller@bücher.de", "nguyễn@việt.vn", "андрей@почта.рф"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_an_accented_address_goes_whole_in_either_form(address, form):
    address, word = (unicodedata.normalize(form, each) for each in (address, "Voilà"))
    assert scrub(f"{word} {address} {word}", SETTINGS) == f"{word} <EMAIL_ADDRESS> {word}"
    assert scrub_url(f"https://f.com/?to={quote(address)}&n=1", SETTINGS) == "https://f.com/?to=<EMAIL_ADDRESS>&n=1"
    assert json.loads(scrub_metadata(json.dumps([address]), SETTINGS)) == ["<EMAIL_ADDRESS>"]


@pytest.mark.parametrize("label", ["Téléphone", "Điện thoại", "전화"])
def test_a_decomposed_label_still_marks_a_number(label):
    label = unicodedata.normalize("NFD", label)
    assert scrub(f"{label}: 467 3395", SETTINGS) == f"{label}: <PHONE_NUMBER>"
