import io
import struct
import zlib

import imagehash
import numpy as np
import pdqhash
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from curation.dedup.semantic import cosines
from curation.document import Drop
from curation.media import hashes, pictures
from curation.media.captions import check_caption
from curation.media.copies import fingerprint, link_copies, member_type
from curation.media.hash_lists import HashList, compile_lists
from curation.media.ocr import Word, personal_boxes, sure_lines
from curation.media.resampling import grams_of, is_drawn
from curation.media.settings import CaptionSettings, HashListSettings, OcrSettings
from curation.privacy import PiiSettings
from fodder_core.errors import FodderError
from tests.curation.media.made_media import camera_notes, jpeg, picture, saved


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_what_is_written_stands_upright_and_holds_nothing_but_pixels(format):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    notes = {"exif": camera_notes(6), "comment": "SecretCam", "xmp": b"SecretCam", "icc_profile": profile}
    data = saved(picture(0).rotate(90, expand=True), format, **notes)
    assert b"SecretCam" in data and pictures.measure(data, 10**6) == (96, 80)
    written = pictures.encode(pictures.decode(data), data)
    assert b"SecretCam" not in written and b"Exif" not in written and b"ICC_PROFILE" not in written
    assert difference(pictures.decode(written), picture(0)) < 6


def test_a_jpeg_loses_what_follows_its_end_and_next_to_nothing_else():
    data = jpeg(0, quality=60)
    written = pictures.encode(pictures.decode(data + b"SecretCam"), data + b"SecretCam")
    assert b"SecretCam" not in written and len(written) < 1.05 * len(data)
    assert difference(pictures.decode(written), pictures.decode(data)) < 1


def test_every_mode_looks_as_a_browser_shows_it():
    clear, deep = Image.new("RGBA", (8, 8), (255, 0, 0, 0)), Image.fromarray(np.full((8, 8), 100 << 8, np.uint16))
    assert pictures.decode(saved(clear, "PNG")).getpixel((0, 0)) == (255, 255, 255)
    assert pictures.decode(saved(deep, "PNG")).getpixel((0, 0)) == (100, 100, 100)
    for data in (saved(picture(0).convert("CMYK")), saved(picture(0).convert("L")), saved(picture(0), "GIF")):
        written = pictures.decode(pictures.encode(pictures.decode(data), data))
        assert difference(written, Image.open(io.BytesIO(data)).convert("RGB")) < 4


@pytest.mark.parametrize("side", [8_000, 60_000])
def test_a_picture_that_is_too_large_is_told_by_its_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    small = saved(picture(0), "PNG")
    bomb = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    assert pictures.measure(bomb, 50_000_000).reason == "too_many_pixels"  # Decoding would have found it cut short.


@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), st.integers(0, 700), st.binary(max_size=8), st.booleans()
)
def test_a_damaged_file_is_dropped_or_can_be_written(format, at, noise, is_cut):
    data = saved(picture(0), format)
    data = data[:at] + noise + (b"" if is_cut else data[at + len(noise) :])
    if not isinstance(size := pictures.measure(data, 10**6), Drop):
        assert pictures.decode(pictures.encode(pictures.decode(data), data)).size == size


def test_postscript_is_never_run():
    assert pictures.measure(saved(picture(0), "EPS"), 10**6).reason == "damaged_record"


def test_a_blur_keeps_only_the_means_of_its_cells_and_leaves_the_rest():
    one = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    other, before = one.copy(), one.copy()
    other.paste(ImageOps.mirror(one.crop((0, 0, 8, 8))), (0, 0))
    for image in (one, other):
        pictures.blur(image, [(-5, -5, 32, 32), (70, 70, 90, 90)])
    assert np.array_equal(one, other) and np.array_equal(np.asarray(one)[32:], np.asarray(before)[32:])


@pytest.mark.parametrize("size", [(96, 80), (300, 511), (512, 130)])
def test_hashes_are_those_of_the_reference_libraries(size):
    image = Image.fromarray(np.random.default_rng(1).integers(0, 256, (30, 30, 3), np.uint8)).resize(size)
    assert hashes.phash(image).hex() == str(imagehash.phash(image))
    assert hashes.pdq(image) == np.packbits(pdqhash.compute(np.asarray(image))[0].astype(bool)).tobytes()


@pytest.mark.parametrize("hash", [hashes.pdq, hashes.phash])
@pytest.mark.parametrize(
    "layout", ["{}\n", "\ufeffOur list\r\nhash;note\r\n;\r\n{};seen twice\r\n", '# 2024\n{{"h": "{}"}}']
)
def test_a_listed_picture_is_found_resized_and_mirrored(tmp_path, hash, layout):
    image = Image.fromarray(np.random.default_rng(1).integers(0, 256, (20, 20, 3), np.uint8)).resize((400, 300))
    (tmp_path / "list.csv").write_text(layout.format(hash(image).hex().upper()))
    settings = HashListSettings(files=str(tmp_path / "list.csv"))
    (tmp_path / "compiled").write_bytes(compile_lists(settings))
    listed = HashList(str(tmp_path / "compiled"))
    assert listed.check(ImageOps.mirror(image.resize((800, 600))), settings).reason == "listed_hash"
    assert not listed.check(picture(1), settings)


@pytest.mark.parametrize("content", ["", "d41d8cd98f00b204e9800998ecf8427e\n", "0123456789abcdef\n1.23457E+15\n"])
def test_a_list_that_would_match_less_than_it_seems_to_is_refused(tmp_path, content):
    (tmp_path / "list.txt").write_text(content)
    with pytest.raises(FodderError, match="no perceptual hash"):
        compile_lists(HashListSettings(files=str(tmp_path / "list.txt")))


def test_junk_captions_are_told_from_short_true_ones():
    junk = (
        "IMG_2041.JPG|my cat (2).png|DSC 0042|Untitled|Image 3 of 12|https://example.org/a|12345|OLYMPUS DIGITAL CAMERA"
    )
    junk += "|Screenshot 2023-01-02 at 10.11.12|No image available|图片|12345_n_678_90ab|---|3f2a9c0d41e84b7f9a01"
    true = (
        "Dog|富士山|Boeing 747-400|Photo of a pear|Logo of the Red Cross|How to turn any old scan of yours into a .png"
    )
    true += "|แมวบนโต๊ะ|2024年10月1日の東京タワー|St. Paul's"
    assert [each for each in junk.split("|") if not check_caption(each, CaptionSettings())] == []
    assert [each for each in true.split("|") if check_caption(each, CaptionSettings())] == []
    assert check_caption(" \n", CaptionSettings()).reason == "no_caption"


def test_only_the_words_of_personal_data_are_covered_and_only_sure_lines_are_quoted():
    texts = "Call +44 20 7946 0958 or ann@example.org today".split()  # noqa: SIM905
    words = [
        Word(text, (100 * at, 0, 100 * at + 90, 10), at // 5, 95 if at < 5 else 40) for at, text in enumerate(texts)
    ]
    assert [round(box[0] / 100) for box in personal_boxes(words, PiiSettings())] == [1, 2, 3, 4, 6]
    assert [round(box[0] / 100) for box in personal_boxes(words, PiiSettings(phone="count"))] == [6]
    assert list(sure_lines(words, OcrSettings())) == ["Call +44 20 7946 0958"]


def members_of(*parts):
    packed = [bytes(24) + each for each in map(fingerprint, *parts)]
    members = np.frombuffer(b"".join(packed), member_type(len(packed[0]) - 24)).copy()
    members["row"] = range(len(members))
    return members


@pytest.mark.parametrize("count", [1, 7, 700])
def test_links_give_the_connected_components_of_each_cluster(count):
    lots = np.random.default_rng(count)
    members = members_of(lots.normal(size=(count, 4)), [""] * count)
    members["key"] = lots.integers(0, 2, count)
    reach = (cosines(members["vector"], members["vector"]) >= 0.97) & (members["key"] == members["key"][:, None])
    for _ in range(10):
        reach = reach.astype(np.float32) @ reach > 0
    links = link_copies(members, 0.97)
    assert dict(zip(links["row"], links["node"], strict=True)) == {
        row: first for row, first in enumerate(reach.argmax(1)) if first != row
    }


def test_pictures_that_look_alike_but_say_different_things_are_not_copies():
    page = "The river rose in the night and by morning the lower meadow and both of the old bridges were under water"
    other = "The baker lit the oven in the dark and by morning the first of the loaves were on the shelves"
    assert len(link_copies(members_of(np.ones((2, 4)), [page, other]), 0.9)) == 0
    for copy in (page.replace("meadow", "rneadow").upper(), "Stock Pictures"):
        assert len(link_copies(members_of(np.ones((2, 4)), [page, copy]), 0.9)) == 1


def test_pictures_whose_vectors_are_close_are_copies_only_if_their_layouts_agree():
    images = [picture(0), picture(1), ImageOps.mirror(picture(0).crop((3, 2, 92, 78))), ImageOps.flip(picture(0))]
    links = link_copies(members_of(np.ones((4, 4)), [""] * 4, images), 0.9)
    assert links[["row", "node"]].tolist() == [(2, 0)]


def test_a_pair_stays_if_any_of_its_n_grams_is_drawn():
    grams = grams_of("Stock photo, stock PHOTO", 2)
    assert len(grams) == 4  # stock, photo, stock photo, photo stock
    kept = np.mean([is_drawn(grams, np.array([1e4, 1e4, 2500, 400]), 100, seed) for seed in range(4000)])
    assert kept == pytest.approx(1 - 0.9 * 0.9 * 0.8 * 0.5, abs=0.025)
