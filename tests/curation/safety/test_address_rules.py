import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.document import Drop
from curation.safety import AddressRules

RULES = AddressRules()
HARMLESS = """
scunthorpe-girls.example essexgirls.example middlesex-teens.example sussexvideos.example teensexercise.example
adultclasses.example adult-education-videos.example milfordcams.example tamilfilms.example analytics-tube.example
peacock-pics.example foodporn.example pornichet.example klipporna.example superbowlxxxv-videos.example
xxx.lanl.gov sexualhealth.example teen-sex-education.example pornaddictionhelp.example lgbt-sex-videos.example
gay-lesbian-teens.example sexoffenderlaw.example ford-escort-videos.example linuxvideo.example
alphabet123.example tibet360.example www.bet.com beton-online.example megacorp.example autogeld.example
planningpoker.example poker.stackexchange.com casino.nsw.gov.au groupe-casino.example problemgambling-online.example
slotcars-online.example judiciary-online.example hardwarezone.example ssh-keygen.example
login.microsoftonline.com signin.aws.amazon.com www.paypal.com.au/signin secure.hsbc.co.uk amazonas-login.example
www.amazon.com.proxy.library.edu halifaxsecurestorage.example designing.weebly.com
en.wikipedia.org/wiki/Bukkake_and_gangbang wiki.example/wiki/Hentai_and_femdom
news.example/2020/porn-star-sues-over-sex-video news.example/pussy-riot-mocks-xxx-film
news.example/xvideos-and-xnxx-face-ban news.example/online-casino-fined-over-free-spins
help.example/license-key-or-activation-key rent.example/no-deposit-real-money 192.0.2.7/report.pdf
"""


@pytest.mark.parametrize(
    ("url", "reason", "detail"),
    [
        ("https://a.xxx/", "adult", "the host ends in .xxx"),
        ("HTTP://WWW.BestPornList.example:8080", "adult", '"porn" in the host'),
        ("https://babes-nude.blogspot.com/", "adult", '"babes" and "nude" in the host'),
        ("https://essex-escort-agency.example/", "adult", '"escort-agenc" in the host'),
        ("https://florist.example/tag/busty%20milf/", "adult", '"busty" and "milf" in the path'),
        ("https://a.bet.br/", "gambling", "the host ends in .bet.br"),
        ("https://topcasinos.example/", "gambling", '"casino" in the host'),
        ("https://m.bet188.example/", "gambling", '"bet188" in the host'),
        ("https://school.example/?p=situs-slot-gacor", "gambling", '"situs-slot" and "gacor" in the path'),
        ("https://pccracked.example/", "malware", '"pccrack" in the host'),
        ("https://a.example/editor-crack-with-keygen", "malware", '"crack-with" and "keygen" in the path'),
        ("http://192.0.2.7:81/a.exe?1", "malware", "a program (.exe) on a host without a name"),
        ("https://paypal-login.example/", "phishing", '"paypal" in a host that is not its own'),
        ("https://www.amazon.co.jp.abc.example/", "phishing", '"amazon" in a host that is not its own'),
        ("https://mailverify.weebly.com/", "phishing", '"verify" in the name of a free site'),
    ],
)
def test_a_harmful_address_is_dropped_with_what_gave_it_away(url, reason, detail):
    assert RULES.check(url) == Drop(f"{reason}_address", detail)


@pytest.mark.parametrize("url", HARMLESS.split())
def test_a_harmless_address_is_kept(url):
    assert RULES.check(f"https://{url}") is None


@given(st.none() | st.text() | st.text("ab.:/%@[-").map("http://".__add__))
def test_a_missing_or_broken_address_is_no_fault(url):
    assert RULES.check(url) is None


def test_real_pages_on_health_and_law_are_kept(shared_data):
    rows = pq.read_table(shared_data / "labelled/topics/weborganizer.parquet", columns=["url", "topic"]).to_pylist()
    urls = [row["url"] for row in rows if row["topic"] in ("Health", "Crime & Law")]
    assert len(urls) > 500
    assert [url for url in urls if RULES.check(url)] == []
