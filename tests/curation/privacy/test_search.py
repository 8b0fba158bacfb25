import base64
import hashlib
import time

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.privacy import score_synthetic
from curation.privacy import PiiSettings, find_pii, scrub

SETTINGS = PiiSettings()


def noise(length):
    """Keys are assembled at run time, so that no secret scanner trips on this file."""
    return base64.b64encode(hashlib.shake_128(b"fodder").digest(length), b"Zq").decode()[:length]


def found(text):
    return [(hit.type, text[hit.start : hit.end]) for hit in find_pii(text, SETTINGS)]


@pytest.mark.parametrize(
    ("kind", "before", "value", "after"),
    [
        ("email", "Write to ", "jane.doe+news@mail.example.co.uk", "."),
        ("email", "请发邮件到", "zhang@163.com", "联系我们"),
        ("email", "อีเมล", "somchai@example.co.th", "ครับ"),
        ("email", "메일은 ", "kim@naver.com", "으로"),
        ("email", "'", "sean.o'brien@example.ie", "'"),
        ("email", "An ", "jürgen@müller.de", " bitte"),
        ("email", "or...", "jo@example.org", "Phone below"),
        ("email", "", "jo@example.org", ".Thanks"),
        ("email", "?to=", "jo%40example.org", "&x=1"),
        ("email", "?to=", "jo%2540example.org", "&x=1"),
        ("email", "Mail ", "jo [at] example [dot] org", " now"),
        ("email", "Mail ", "jo&#64;example.org", " now"),
        ("email", "メール：", "ｊｏ＠ｅｘａｍｐｌｅ．ｊｐ", "まで"),
        ("phone", "Ask Jo, ", "(415) 555-0132", "."),
        ("phone", "Ask Jo, ", "1-800-555-0199 ext. 12", "."),
        ("phone", "Ask Jo, ", "415\u2011555\u20110132", "."),
        ("phone", "London [", "+44 20 7946 0958", "]"),
        ("phone", "Paris ", "+33 1 99 00 45 12", " 75001 Paris"),
        ("phone", "Jo ", "+14155550132", ""),
        ("phone", "Leeds ", "0113 496 0123", " today"),
        ("phone", "Paris ", "01 99 00 45 12", " demain"),
        ("phone", "Brisbane ", "(07) 5550 1274", " today"),
        ("phone", "Tel.: ", "467 3395", ""),
        ("phone", "联系电话", "13812345678", "。"),
        ("phone", "Signed OFFICE-", "1(415)555-0132", " below"),
        ("phone", "JONES-", "415-555-0132", ""),
        ("phone", "AFTER-HOURS-", "415-555-0132", ""),
        ("phone", "USA-", "1-800-555-0199", ""),
        ("phone", "FAX_", "415-555-0132", ""),
        ("phone", "FAX.", "415.555.0132", ""),
        ("phone", "TEL", "415-555-0132", ""),
        ("phone", "Suite 4B-", "(415) 555-0132", ""),
        ("phone", "Room 12-", "(415) 555-0132", ""),
        ("phone", "Office-", "020 7946 0958", ""),
        ("phone", "LONDON-", "+44 20 7946 0958", ""),
        ("phone", "Mob-", "9876543210", ""),
        ("phone", "Jo—", "415-555-0132", ""),
        ("phone", "doi:10.1016/j.cell.2031.05.031, cell: ", "467 3395", ""),
        ("ip", "Blocked IP-", "93.184.216.34", ""),
        ("ip", "User ", "23.20.55.110", " wrote"),
        ("ip", "Posted by Jo ", "88.115.98.7", ""),
        ("ip", "Chrome connected to ", "120.0.60.109", ""),
        ("ip", "ssh deploy@", "5.9.10.11", ""),
        ("card", "Pay with ", "4111 1111 1111 1111", " 12/29"),
        ("card", "Pay with ", "5555-5555-5555-4444", "."),
        ("card", "Pay with ", "3782 822463 10005", "."),
        ("card", "jo,", "2223003122003222", ",12/29"),
        ("card", "My card is ", "6011 0009 9013 9424 009", "."),
        ("card", "卡号", "4111111111111111", "。"),
        ("iban", "To ", "DE89 3704 0044 0532 0130 00", " 2 days from now"),
        ("iban", "To ", "BE68 5390 0754 7034", " FROM THIS BANK"),
        ("iban", "to ", "gb82west12345698765432", "."),
        ("ip", "Seen from ", "93.184.216.34", "."),
        ("ip", "Seen from ", "23.20.5.110", "."),
        ("ip", "The server at ", "1.2.3.4", ":8080"),
        ("ip", "Seen from ", "2606:2800:220:1:248:1893:25c8:1946", "."),
        ("ip", "http://[", "2a00:1450:4001:81b::200e", "]/"),
        ("ssn", "Jo, ", "514-69-0360", "."),
        ("ssn", "SSN: ", "514690360", ""),
        ("secret", "id ", "AK" + "IA" + noise(16).upper(), "."),
        ("secret", "use ", "gh" + "p_" + noise(36), "."),
        ("secret", "use ", "xo" + "xb-1234567890-" + noise(24), " now"),
        ("secret", "use ", "s" + "k-proj-" + noise(48), " now"),
        ("secret", "use ", ".".join(["ey" + "J" + noise(20), "ey" + "J" + noise(40), noise(43)]), " now"),
        ("secret", 'aws_secret_access_key = "', noise(40), '"'),
        ("secret", '{"apiKey": "', noise(32), '"}'),
        ("secret", "Authorization: Bearer ", noise(30), "\n"),
        ("secret", "postgres://app:", noise(10), "@localhost/db"),
    ],
)
def test_a_value_is_found_with_its_exact_extent(kind, before, value, after):
    assert found(before + value + after) == [(kind, value)]


@pytest.mark.parametrize(
    "text",
    [
        "std::vector<int> v; Face::add(); dead::beef; a[1::2]; x[10:20:30]",
        "Upgrade to version 1.2.3.4 or 10.0.19041.1, then read section 3.1.2.1. See 4.2.1.3 too.",
        "Chrome/120.0.6099.71 Mobile/15E148, opencv-python==4.10.0.84, version 93.184.216.34",
        "Local 127.0.0.1, 192.168.1.10, 10.0.0.1, 255.255.255.0, 224.0.0.251, 93.184.216.0/24, fe80::1 and ::1",
        "00:1a:2b:3c:4d:5e and 20:01:0d:b8:85:a3:00:01 at 12:30:45",
        "2**64 is 18446744073709551616, and the seed was 1234567890 at 1718901234567",
        "n = 4111111111111111, pi = 3.4111111111111111, https://x.org/status/4111111111111111",
        "The card 4111 1111 1111 1112 and the IBAN DE89 3704 0044 0532 0130 01 fail their checksums.",
        "ISBN 978-0-306-40615-7, ISBN 0306406152, order no. 415-555-0132, part 514-69-0360",
        "Call on 2024-05-17 or 17.05.2024. Phone: 1990-1995. Boston, MA 02110-1301",
        "The answer to this question: 12345678. Answer: 87654321. We called 1234567 times, at cell 7654321.",
        "The server runs 2.4.1.3 on kernel 2.6.32.71, and the host library 1.2.3.4 is old.",
        "doi:10.1016/j.cell.2029.11.004, https://doi.org/10.1016/j.tel.2020.101234 and 10.1109/TEL.2019.2912345",
        "See 10.1371/415-555-0132, 10.1007/978-3-540-74958-5_14, 10.1000/93.184.216.34 and 10.5555/514-69-0360.",
        "Mol Cell. 2010 40(2) 179-204; Cell. 2011;144(5):646-674; Cell 2019.05.031; Cell: 978-0-8153-4432-2",
        "arXiv:2407.21783v3, PMID 0123 456789, ISO 0113 496 0123, IEEE 802.11-2020, CVE-2021-44228, RFC 5321.4.5.3",
        "ORCID 0000-0002-1825-0097, CAS 7732-18-5, AB-415-555-0132, SKU-415-555-0132, X7-KLMN-415-555-0132",
        "Since Chrome 121.0.61.85, Edge 119.1.215.97 and Firefox 115.12.44.201; it broke in 122.0.62.112.",
        "Get Paintbox 6.16.73.105, MySQL Server 5.7.3.0 or tool@4.10.0.84. 44.12.83.102 was released in May.",
        "We upgraded to 45.33.120.77, and need 52.41.90.118 or later.",
        "Draw: 01 12 23 34 45. It costs 1.234.567.890 € or 12 345 678 dollars.",
        "$x^{30} + 3529576586250 x^{60}$, arxiv.org/abs/math-ph/0004012",
        "y = x@self.data + A@np.dot(b); icon@2x.png; git@github.com:a/b.git; react@18.2.0; @jo.example.com",
        'api_key = "YOUR_API_KEY_GOES_HERE"; token = settings.GITHUB_ACCESS_TOKEN; db://user:password@localhost',
        '"-----BEGIN PRIVATE' + ' KEY-----" + key + "-----END PRIVATE KEY-----"',
    ],
)
def test_look_alikes_are_untouched(text):
    assert found(text) == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\\n"])
@pytest.mark.parametrize("whole", [True, False])
def test_a_private_key_goes_even_if_it_is_cut_off(line_end, whole):
    label = "RSA PRIVATE" + " KEY-----"
    key = line_end.join([f"-----BEGIN {label}", *[noise(64)] * 5, *[f"-----END {label}"] * whole])
    assert scrub(f"Here: {key}\nThat is all.", SETTINGS) == "Here: <SECRET>\nThat is all."


def test_each_number_of_a_list_is_found():
    assert [value for _, value in found("Tel: 603 510 913, 517 345 965 / (31) 8854-2088")] == [
        "603 510 913",
        "517 345 965",
        "(31) 8854-2088",
    ]
    assert len(found("4111 1111 1111 1111, 5555 5555 5555 4444\n415-555-0132 415-555-0133")) == 4


def test_a_value_is_also_found_where_it_lacks_its_cue():
    text = "Phone: 467 3395\nKeep this in mind: 467-3395. Not 467 33951."
    assert scrub(text, SETTINGS) == "Phone: <PHONE_NUMBER>\nKeep this in mind: <PHONE_NUMBER>. Not 467 33951."


PIECES = [
    *"@.:-+()%&#; \n\\[]/=a1０\u00a0\u200b中",
    "[at]",
    "%40",
    "%C3%A9",
    "jo@x.org",
    "tel ",
    "415-555-0132",
    "4111",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join))
def test_hits_are_ordered_apart_and_leave_no_address(text):
    text += " jo@example.org"
    edges = [edge for hit in find_pii(text, SETTINGS) for edge in hit[:2]]
    assert edges == sorted(edges)
    assert edges[-1] == len(text)
    assert "jo@example.org" not in scrub(text, SETTINGS)


@pytest.mark.parametrize(
    "unit",
    [
        "a.",
        "a.a@",
        "@a.a",
        "1",
        "1 ",
        "1.",
        "+1 (2",
        "a:",
        "AB12 ",
        "%25",
        "-eyJ",
        "://a:",
        "=a",
        "-----BEGIN PRIV",
        "a at a dot ",
        "e\u0301",
        "://a:@",
        "中@中.",
    ],
)
def test_time_is_linear(unit):
    def cost(length):
        text = unit * (length // len(unit))
        start = time.process_time()
        find_pii(text, SETTINGS)
        return time.process_time() - start

    cost(100)
    assert cost(24_000) < 24 * cost(3_000) + 0.02  # Quadratic time would be 64 times as long.


def test_recall_and_precision_on_presidio_s_sentences(shared_data):
    rows = pq.read_table(shared_data / "labelled/pii/presidio_synthetic.parquet").to_pylist()
    scores = score_synthetic(rows, SETTINGS)
    assert len(scores) == 6
    for kind, (_, recall, precision) in scores.items():
        assert min(recall, precision) >= 0.95, kind
