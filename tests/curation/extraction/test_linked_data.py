import json

import pytest

from curation import extract_text

FIRST, SECOND = "Pears ripen from the inside, so pick them hard.", "Keep them cool & dark for a month before eating."
BODY = f"{FIRST}\n\n{SECOND}"
MARKUP = f"<p>{FIRST}</p><p>{SECOND.replace('&', '&amp;')}</p>"


def script(data):
    return f'<script type="application/ld+json">{data if isinstance(data, str) else json.dumps(data)}</script>'


@pytest.mark.parametrize(
    "data",
    [
        {"@type": "BlogPosting", "headline": "Pears", "articleBody": BODY},
        {
            "@graph": [
                {"@type": "WebSite", "name": "Acme"},
                {"@type": ["Article"], "name": "Pears", "articleBody": MARKUP},
            ]
        },
        [{"@type": "WebPage", "mainEntity": {"headline": "Pears", "articleBody": MARKUP.replace("<", "&lt;")}}],
        f'//<![CDATA[\n{{"headline": "Pears", "articleBody": "{BODY}"}};\n//]]>',
        {"@type": "QAPage", "mainEntity": {"name": "Pears", "text": FIRST, "acceptedAnswer": {"text": SECOND}}},
        {"@type": "Recipe", "name": "Pears", "recipeIngredient": [FIRST], "recipeInstructions": [{"text": SECOND}]},
        {"@type": "DiscussionForumPosting", "headline": "Pears", "text": FIRST, "comment": [{"text": SECOND}]},
    ],
    ids=range(7),
)
@pytest.mark.parametrize("shell", ['<div id="app"></div>', "<main><h1>Pears</h1><p>Loading…</p></main>"])
def test_a_page_that_a_script_fills_in_gives_its_linked_data(site, data, shell):
    assert extract_text(site(script("{broken") + script(data) + shell)) == f"Pears\n{FIRST}\n{SECOND}"


def test_a_page_that_shows_its_text_is_read_as_shown(article):
    assert extract_text(article("", script({"articleBody": BODY * 50}))) == extract_text(article(""))


@pytest.mark.parametrize(
    "data",
    [{"@type": "Organization", "name": "Acme", "description": BODY}, {"articleBody": 3}, "[" * 5000, "null"],
    ids=range(4),
)
def test_linked_data_without_a_text_gives_none(data):
    assert extract_text(script(data)) == ""
