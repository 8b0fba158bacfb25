import gzip
import lzma
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.array_file import pack_arrays
from curation.document import Drop
from curation.safety import BlockList, SafetySettings, compile_lists
from fodder_core.errors import FodderError


def load(folder, **settings):
    settings = {key: str(value) for key, value in settings.items()}
    path = folder / f"compiled-{len(list(folder.iterdir()))}"
    path.write_bytes(compile_lists(SafetySettings(**settings)))
    return BlockList(path)


def from_text(folder, blocked, allowed=""):
    (folder / "block.txt").write_bytes(blocked.encode())
    (folder / "allow.txt").write_bytes((allowed or "unrelated.example").encode())
    return load(folder, block_lists=folder / "block.txt", allow_lists=folder / "allow.txt")


@pytest.fixture
def ut1(tmp_path):
    for name, content in {
        "adult/domains.gz": gzip.compress(b"adult.example\n"),
        "adult/urls": b"host.example/adult/\n",
        "adult/expressions": b"(^|[-.])word\n",
        "adult/usage": b"black\n",
        "phishing/domains": b"phish.example\n",
        "press/domains": b"news.example\n",
        "README": b"All about these lists\n",
    }.items():
        path = tmp_path / "blacklists" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    with tarfile.open(tmp_path / "blacklists.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "blacklists", "blacklists")
    return tmp_path / "blacklists"


def test_no_list_compiles_to_nothing():
    assert compile_lists(SafetySettings()) is None


@pytest.mark.parametrize(
    "line",
    [
        "bad.example",
        "\ufeff  BAD.Example.  \r\n",
        "# A title\n\nbad.example # why\n",
        "https://bad.example/",
        "*.bad.example",
        ".bad.example",
        "||bad.example^",
        '"bad.example";',
        "127.0.0.1 localhost\n::1 ip6-localhost\n0.0.0.0\tother.example bad.example\n",
    ],
)
def test_a_domain_covers_its_subdomains_and_no_longer_name(tmp_path, line):
    blocked = from_text(tmp_path, line)
    for url in ("http://bad.example", "https://a.b.BAD.example.:8443/x?y", "http://good.example@bad.example/"):
        assert blocked.check(url) == Drop("blocked_domain", "bad.example is in block.txt")
    spared = (
        "http://notbad.example/",
        "http://bad.example.org/",
        "http://good.example/bad.example",
        "http://localhost/",
    )
    assert not any(
        map(blocked.check, (*spared, "http://bad.example@good.example/", None, "", "http://[", "http://a b"))
    )
    assert blocked.warnings == []


def test_a_url_covers_what_is_below_it(tmp_path):
    blocked = from_text(tmp_path, "host.example/users/bad\nhttp://www.host.example/show.php?id=7\n")
    for path in ("users/bad", "users/Bad/", "users/b%61d/a?b", "users/x/../bad#top", "show.php?id=7&page=2"):
        assert blocked.check(f"https://www.host.example/{path}").reason == "blocked_url"
    for path in ("", "users", "users/badger", "show.php", "show.php?id=70"):
        assert blocked.check(f"https://host.example/{path}") is None


def test_international_names_and_ip_addresses(tmp_path):
    blocked = from_text(tmp_path, "bücher.example\nxn--strae-oqa.example\n93.184.216.34\n2.1\n")
    assert all(
        map(blocked.check, ["http://xn--bcher-kva.example/", "http://Straße.example", "http://93.184.216.34:80/"])
    )
    assert blocked.check("http://192.0.2.1/") is None


def test_the_allow_list_overrides(tmp_path):
    blocked = from_text(tmp_path, "bad.example\nx.fine.example\n", "ok.bad.example\nbad.example/health\nfine.example")
    assert blocked.check("http://bad.example/other")
    assert not any(
        map(blocked.check, ["http://a.ok.bad.example", "http://bad.example/health/a", "http://x.fine.example"])
    )


HOSTS = st.lists(st.sampled_from(["a", "b", "ab", "a-b"]), min_size=2, max_size=4).map(".".join)


@given(st.lists(HOSTS, min_size=1, max_size=8), st.lists(HOSTS, max_size=20))
def test_lookups_agree_with_brute_force(tmp_path_factory, entries, hosts):
    blocked = from_text(tmp_path_factory.mktemp("list"), "\n".join(entries))
    for host in hosts:
        assert bool(blocked.check(f"http://{host}/")) == any(f".{host}".endswith(f".{entry}") for entry in entries)


@pytest.mark.parametrize("suffix", ["", "/", ".tar.gz"])
def test_of_ut1_only_the_harmful_categories_are_blocked(tmp_path, ut1, suffix):
    blocked = load(tmp_path, block_lists=f"{ut1}{suffix}")
    assert blocked.check("http://adult.example/").detail == "adult.example is in adult/domains.gz"
    assert blocked.check("http://host.example/adult/1").detail == "host.example/adult is in adult/urls"
    assert blocked.check("http://phish.example/").detail == "phish.example is in phishing/domains"
    assert len(blocked) == 3
    assert "only adult, phishing are blocked" in blocked.warnings[0]


def test_lists_are_fetched_by_address_and_its_token_is_not_kept(tmp_path, ut1, monkeypatch):
    monkeypatch.setenv("FODDER_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("blacklists.tar.gz", "blacklists/adult/domains.gz"):
            blocked = load(tmp_path, block_lists=f"http://127.0.0.1:{server.server_port}/{name}?token=hush")
            assert blocked.check("http://adult.example/").detail == "adult.example is in adult/domains.gz"
            assert "hush" not in str(blocked.warnings)
        server.shutdown()


def test_categories_can_be_chosen_by_name_or_by_folder(tmp_path, ut1):
    for blocked in (load(tmp_path, block_lists=ut1, categories="Press"), load(tmp_path, block_lists=ut1 / "press")):
        assert blocked.check("http://news.example/")
        assert len(blocked) == 1
    with pytest.raises(FodderError, match=r"no category adlut.*adult, phishing, press"):
        load(tmp_path, block_lists=ut1, categories="adlut,press")


def test_unreadable_lines_and_empty_lists_are_reported(tmp_path):
    assert "1 line(s), from line 2" in from_text(tmp_path, "a.example\nnot a domain\nb.example\n").warnings[0]
    empty = from_text(tmp_path, "# Nothing yet\n")
    assert "has no entries" in empty.warnings[0]
    assert empty.check("http://a.example/") is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("page.txt", b"<html>\n<p>Not found</p>\n</html>\n", "one entry a line"),
        ("wide.txt", "bad.example\n".encode("utf-16"), "UTF-8"),
        ("cut.gz", gzip.compress(b"bad.example\n" * 100)[:-12], "damaged"),
        ("cut.tar.gz", b"nonsense", "damaged"),
        ("missing.txt", None, "missing.txt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_list_is_refused(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(FodderError, match=message):
        load(tmp_path, block_lists=tmp_path / name)


def test_a_compiled_file_of_another_format_is_refused(tmp_path):
    (tmp_path / "newer").write_bytes(pack_arrays({"blocked": [1]}, {}, version=4))
    with pytest.raises(FodderError, match="newer Fodder"):
        BlockList(tmp_path / "newer")


def blocked_of(blocked, *hosts):
    return [host for host in hosts if blocked.check(f"http://{host}")]


DOMAINS = b"first.example\nnot-ok.example\nlast.example\n"
CUTS = (DOMAINS[:18], DOMAINS[18:33], DOMAINS[33:])


@pytest.mark.parametrize(
    "parts",
    [
        {f"domains.{number}": part for number, part in enumerate(CUTS)},
        {"domains.0.gz": gzip.compress(CUTS[0]), "domains.1.xz": lzma.compress(CUTS[1]), "domains.2": CUTS[2]},
        {"domains.gz.aa": gzip.compress(DOMAINS, mtime=0)[:20], "domains.gz.ab": gzip.compress(DOMAINS, mtime=0)[20:]},
    ],
    ids=["plain", "compressed", "compressed first"],
)
def test_the_parts_of_a_file_are_joined_even_in_the_middle_of_a_line(tmp_path, ut1, parts):
    (ut1 / "adult/domains.gz").unlink()
    for name, content in parts.items():
        (ut1 / "adult" / name).write_bytes(content)
    archives = [shutil.make_archive(str(tmp_path / "mirror"), kind, tmp_path, "blacklists") for kind in ("zip", "tar")]
    for lists in ([ut1], [ut1 / "adult"], archives[:1], archives[1:], [ut1 / "adult" / name for name in parts]):
        (tmp_path / "compiled").write_bytes(compile_lists(SafetySettings(block_lists=tuple(map(str, lists)))))
        blocked = BlockList(tmp_path / "compiled")
        hosts = ["first.example", "not-ok.example", "last.example"]
        assert blocked_of(blocked, *hosts, "ok.example", "news.example") == hosts
    (ut1 / "adult" / min(parts)).unlink()
    with pytest.raises(FodderError, match="part 0 is missing"):
        load(tmp_path, block_lists=ut1)


def test_no_file_beside_ut1s_is_passed_over_in_silence_and_no_warning_holds_a_path(tmp_path, ut1):
    (ut1 / "mine.txt").write_text("mine.example\nnot a domain\n")
    (ut1 / "adult/domains.old").write_text("old.example\n")
    blocked = load(tmp_path, block_lists=ut1)
    assert blocked_of(blocked, "mine.example", "old.example") == ["mine.example"]
    assert [warning.split()[0] for warning in blocked.warnings] == ["Of", "adult/domains.old", "mine.txt:"]
    assert str(tmp_path) not in str(blocked.warnings)
    with pytest.raises(FodderError, match="would allow adult too"):
        load(tmp_path, block_lists=ut1, allow_lists=ut1)


HARMLESS_LINES = """
    ok.com##.banner  ok.com#@#.banner  ok.com#?#div:has(>.ad)  ok.com#$#.ad{top:0}  ok.com#%#window.a=1  ok.com#@$?#a
    ok.com,a.com##.ad  ok.com##+js(nowebrtc)  ok.com$$script[ad]  ~ok.com##.ad  ##.ad  @@||ok.com^  @@||ok.com^$document
    ||ok.com^$third-party  ||ok.com^$script,image  ||ok.com^$popup  ||ok.com^$~script  ||ok.com^$badfilter
    ||ok.com^$document,removeparam=a  ||ok.com^$doc,domain=a.com  ||ok.com^$csp=a  ok.com$script  ||ok.com^*/ads/
    ||ok.com/*/ads  |https://ok.com/|  ||ok.*^  ||com.  .com.  /ok\\.com/  *$script,domain=ok.com  ok.*  com  ann@ok.com
    https://ok.com/#!/user/bad  mailto:ann@ok.com  !ok.com  *ok.com
"""


@pytest.mark.parametrize("line", HARMLESS_LINES.split())
def test_a_line_that_is_not_about_a_whole_site_does_not_block_it(tmp_path, line):
    for text in (f"{line}\nbad.com\n", f"[Adblock Plus 2.0]\n||bad.com^\n{line}\n"):
        assert blocked_of(from_text(tmp_path, text), "bad.com", "ok.com", "ok.com/page") == ["bad.com"]


BLOCKING_LINES = """
    ||bad.com^$document  ||bad.com^$all  ||bad.com^$important  ||bad.com^$doc,popup  ||bad.com^|  ||bad.com/  ||bad.com
    |https://bad.com/a  ||bad.com/a^  *://*.bad.com/*  *://bad.com/*  bad.com/*  bad.com/a*  .com  *.com  ||com^
"""


@pytest.mark.parametrize("line", BLOCKING_LINES.split())
def test_a_rule_for_whole_pages_blocks_them(tmp_path, line):
    blocked = from_text(tmp_path, line)
    assert (blocked_of(blocked, "bad.com/a/b", "ok.org/a/b"), blocked.warnings) == (["bad.com/a/b"], [])


def test_an_exception_holds_in_its_own_list_alone(tmp_path):
    (tmp_path / "lists").mkdir()
    rules = "||a.com^ @@||ok.a.com^ ||b.com^ ||b.com^$badfilter ||c.com^ @@||c.com^ ||d.com^$important @@||d.com^"
    (tmp_path / "lists/ads.txt").write_text(rules.replace(" ", "\n"))
    (tmp_path / "lists/mine.txt").write_text("c.com")
    blocked = load(tmp_path, block_lists=tmp_path / "lists")
    assert blocked_of(blocked, "a.com", "ok.a.com", "b.com", "c.com", "d.com") == ["a.com", "c.com", "d.com"]
    assert blocked.check("http://c.com").detail == "c.com is in mine.txt"
    assert blocked_of(from_text(tmp_path, "a.com", "@@||ok.a.com^"), "a.com", "ok.a.com") == ["a.com"]


@pytest.mark.parametrize(
    "table",
    [
        "url,added\nhttps://a.com/bad,2024-01-02\nb.com,2024-01-03\n",
        "Added;Why;URL\r\n02.01.2024;spam, scam;https://a.com/bad\r\n\r\n;;b.com\r\n",
        'Takedowns, by URL\nSource,https://ok.link/list\n\n"added","url"\n"today","a.com/bad"\n"a\nb","b.com"\n',
        '# A feed\n# id,url,url_status,link\n"1","https://a.com/bad","on","https://ok.link/1"\n"2","b.com","on",""\n',
        "host\turl\treporter\na.com\thttp://a.com/bad\tann@ok.link\nb.com\t\tann@ok.link\n",
        "Adresse|Datum\na.com/bad|1.2.2024\nb.com|2.2.2024\n",
        "https://a.com/bad,1/2/2024\nhttps://b.com/,2/2/2024\n",
        "https://a.com/bad,phishing\nhttps://b.com/,malware\n",
        "a.com/bad\t2024-01-02 10:00\nb.com\t2024-01-02 11:00\n",
        "1,a.com/bad\n2,b.com\n",
        "Our sites\nand some pages\nto block\n\nLink\na.com/bad\nb.com\n",
    ],
    ids=range(11),
)
def test_a_table_blocks_the_addresses_in_it(tmp_path, table):
    blocked = from_text(tmp_path, table)
    assert blocked_of(blocked, "a.com", "a.com/bad", "b.com", "ok.link") == ["a.com/bad", "b.com"]
    assert (len(blocked), blocked.warnings) == (2, [])


def test_a_comma_in_a_url_and_a_tab_in_a_hosts_file_make_no_table(tmp_path):
    blocked = from_text(tmp_path, "a.pl/news,1,bad.html\na.pl/news,2,bad.html\n")
    assert blocked_of(blocked, "a.pl/news", "a.pl/news,1,bad.html") == ["a.pl/news,1,bad.html"]
    assert blocked_of(from_text(tmp_path, "0.0.0.0\ta.com\n0.0.0.0\tb.com\n"), "a.com", "b.com") == ["a.com", "b.com"]


@given(st.integers(8, 32), st.integers(0, 31))
def test_a_network_covers_its_addresses(tmp_path_factory, length, bit):
    blocked = from_text(tmp_path_factory.mktemp("list"), f"93.184.216.34/{length} ; a comment")
    other = ".".join(map(str, (0x5DB8D822 ^ 1 << bit).to_bytes(4)))
    assert bool(blocked.check(f"http://{other}/")) == (bit < 32 - length)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "blocks no page"),
        ("! Title\nok.com##.banner\n##.ad\n", "blocks no page"),
        ("url,added\n", "one entry a line"),
        ("a.com,b.com,c.com\n", "addresses in 3 columns"),
        ('["a.com","b.com","c.com"]', "one entry a line"),
        ("address=/a.com/0.0.0.0\n", "one entry a line"),
        ('url,why\na.com,"spam\nb.com,scam\n', "line 2: a quote"),
    ],
)
def test_a_list_that_would_block_nothing_or_only_a_part_is_refused(tmp_path, text, message):
    with pytest.raises(FodderError, match=message):
        from_text(tmp_path, text)
