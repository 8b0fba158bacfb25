import subprocess
import sys

import pytest

from curation.privacy import PiiSettings, load_name_model, scrub
from fodder_core.errors import FodderError

TEXT = "jo@example.org, +44 20 7946 0958, 4111 1111 1111 1111, DE89370400440532013000, 93.184.216.34, 514-69-0360"


def test_every_type_is_found_without_the_network_or_heavy_imports():
    program = f"""
import sys
attempts = []
sys.addaudithook(lambda event, _: attempts.append(event) if event in ("socket.getaddrinfo", "socket.connect") else 0)
sys.addaudithook(lambda event, _: sys.exit(event) if attempts else 0)
from curation.privacy import PiiSettings, find_pii, site_of
assert not {{"tldextract", "phonenumbers", "numba"}} & set(sys.modules)
assert len(find_pii({TEXT!r}, PiiSettings())) == 6
assert site_of("https://a.b.example.co.uk/") == "example.co.uk"
assert not {{"spacy", "torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_names_go_only_with_a_model_even_far_into_a_long_text(tmp_path):
    import spacy

    model = spacy.blank("en")
    model.add_pipe("entity_ruler").add_patterns(
        [{"label": "PERSON", "pattern": "Jane Roe"}, {"label": "GPE", "pattern": "Leeds"}]
    )
    model.to_disk(tmp_path)
    text = "Jane Roe lives in Leeds.\n" * 1000
    assert scrub(text, PiiSettings()) == text
    assert scrub(text, PiiSettings(name_model=str(tmp_path))) == "<PERSON> lives in Leeds.\n" * 1000


def test_a_missing_name_model_is_explained():
    with pytest.raises(FodderError, match="spacy download"):
        load_name_model("no_such_pipeline")
