import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from fodder_core.errors import FodderError
from mixes.round_trips import keeps_all_text
from mixes.tokenizer import DEFAULT_BASE, Encoder, LoadedTokenizer, load_tokenizer
from mixes.tokenizer_training import extend_tokenizer, train_tokenizer
from tests.mixes.inventories import lacking_bytes

CODE_POINTS = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
# Every byte in every place of a character, with all of the white space and the control characters.
EVERY_BYTE = CODE_POINTS[:0x3100] + CODE_POINTS[0x3100::61]


def round_trip(tokenizer, folder, characters):
    texts = [f"{characters[at : at + 500]} {characters[at]} a" for at in range(0, len(characters), 500)]
    documents, built = Encoder(tokenizer.save(str(folder))).encode(texts), tokenizer.build()
    return built.decode_batch([document[:-1].tolist() for document in documents]) == texts


def test_the_default_tokenizer_keeps_every_code_point_and_every_id_of_its_base(tmp_path):
    try:
        base = load_tokenizer(DEFAULT_BASE).build()
    except FodderError:
        pytest.skip("needs the Hugging Face hub")
    default = load_tokenizer()
    assert round_trip(default, tmp_path, CODE_POINTS)
    assert default.build().get_vocab().items() > base.get_vocab().items()
    assert (base.get_vocab_size(), default.build().get_vocab_size()) == (49_152, 49_160)


@pytest.mark.parametrize(
    "make",
    [
        lambda: train_tokenizer(["the open sea"] * 2, 270),
        lambda: lacking_bytes().with_every_byte(),
        lambda: extend_tokenizer(lacking_bytes(), ["река \x04 море"] * 2, 240),
    ],
)
def test_trained_completed_and_extended_tokenizers_keep_every_byte(make, tmp_path):
    tokenizer = make()
    assert keeps_all_text(tokenizer.build(), json.loads(tokenizer.content))
    assert round_trip(tokenizer, tmp_path, EVERY_BYTE)


def test_the_bytes_are_among_the_new_tokens_of_an_extension():
    base = lacking_bytes().build().get_vocab()
    extended = extend_tokenizer(lacking_bytes(), ["река несёт воду к морю"] * 2, 240).build().get_vocab()
    assert extended.items() > base.items()
    assert sorted(extended.values()) == list(range(len(base) + 240))


@pytest.fixture(scope="module", params=["bytes", "normalizer", "unknown"])
def lossy(request, tmp_path_factory):
    tokenizer = lacking_bytes().build()
    if request.param == "normalizer":
        tokenizer = lacking_bytes().with_every_byte().build()
        tokenizer.normalizer = normalizers.NFKC()
    elif request.param == "unknown":
        tokenizer = Tokenizer(models.WordLevel({"<|endoftext|>": 0, "?": 1, "sea": 2}, "?"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    loaded = LoadedTokenizer(tokenizer.to_str(), "<|endoftext|>")
    return tokenizer, Encoder(loaded.save(str(tmp_path_factory.mktemp("lossy"))))


@given(st.lists(st.sampled_from(["sea", " ", "\x04", "ﬁ", "水", "\U00040000", "\n"]), max_size=4).map("".join))
def test_a_change_is_found_whenever_the_library_decodes_to_other_text(lossy, text):
    tokenizer, encoder = lossy
    is_changed = tokenizer.decode(tokenizer.encode(text).ids) != text
    assert (encoder.find_change(text, encoder.encode([text])[0]) is not None) == is_changed
