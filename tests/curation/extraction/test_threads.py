import pytest

from curation import extract_text

QUESTION = "My apple tree flowers well every spring but sets almost no fruit, and I cannot see any pests on it at all."
REPLIES = [
    "Most apples need another variety nearby that flowers in the same week, so ask what your neighbours grow.",
    "A late frost will do that too, since one cold night is enough to kill the open blossom on a whole tree.",
    "Thanks, it was frost.",
    "Mine did the same until I stopped feeding it, because too much nitrogen makes leaves instead of fruit.",
]
IN_FORMS = '<div class="comment"><a class="author" href="/u">ann</a>'
IN_FORMS += '<form><div class="md"><p>{}</p></div></form><a href="#">reply</a></div>'
PLAIN = '<div class="comment"><a href="/u">ann</a><div class="body">{}</div><a href="#">reply</a></div>'


def page(site, reply, around="{}"):
    replies = around.format("".join(map(reply.format, REPLIES)))
    return site(
        f'<div role="main"><h1>No fruit</h1><div><p>{QUESTION}</p><p>{QUESTION.swapcase()}</p></div>{replies}</div>'
    )


@pytest.mark.parametrize(
    ("reply", "around", "url"),
    [
        (IN_FORMS, "{}", None),
        (IN_FORMS, '<div class="commentarea">{}</div>', "https://example.org/r/trees/comments/1/"),
        (IN_FORMS.replace("comment", "entry"), "{}", None),
        (PLAIN.replace("comment", "post"), '<form id="moderate">{}<input type="submit"></form>', None),
        (PLAIN, "<form>{}<textarea></textarea></form>", "https://example.org/viewtopic.php?t=1"),
        (PLAIN, '<div itemscope itemtype="https://schema.org/DiscussionForumPosting">{}</div>', None),
    ],
    ids=range(6),
)
def test_every_reply_is_kept(site, reply, around, url):
    lines = extract_text(page(site, reply, around), url).split("\n")
    assert [line for line in lines if line in (QUESTION, *REPLIES, "reply")] == [QUESTION, *REPLIES]


def test_a_canonical_link_tells_a_thread_from_a_blog(site):
    html = page(site, PLAIN)
    assert REPLIES[0] not in extract_text(html)
    assert REPLIES[0] in extract_text(html.replace("</head>", '<link rel="canonical" href="/forum/1"></head>'))


def test_a_post_that_another_quotes_stays_in_both(site):
    posts = [QUESTION, f"<blockquote>{QUESTION}</blockquote>{REPLIES[0]}", REPLIES[1]]
    thread = "".join(f'<div class="post"><a href="/u">ann</a><div class="text">{post}</div></div>' for post in posts)
    assert extract_text(site(f"<h1>No fruit</h1>{thread}"), "https://example.org/forum/1").count(QUESTION) == 2
