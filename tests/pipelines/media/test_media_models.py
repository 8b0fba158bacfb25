"""Runs with real models, on pictures that are drawn here or ship with Matplotlib and scikit-learn."""

import base64
import json
import re
import shutil

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

from classifiers.media.faces import FaceDetector
from classifiers.media.vision import VisionModel
from curation.media import ocr, pictures
from curation.media.settings import OcrSettings
from fodder.reports import write_report
from fodder_core.errors import FodderError
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution
from tests.curation.media.made_media import jpeg, saved, sign, write_files
from tests.curation.pdf.made_pdfs import make_pdf, text
from tests.pipelines.media.curated_media import bytes_of, everything, rows

pytestmark = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs the program tesseract")

PORTRAIT = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).convert("RGB")
TEMPLE, FLOWER = (Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg"))
NOTICE = sign("Lost cat, answers to Biscuit", "Write to ann@example.org today")
# To the stand-in for the classifier, which takes the flower for one of these, that is unsafe.
FLOWERS = 'unsafe.labels=["daisy", "chambered nautilus, pearly nautilus, nautilus"]'


def run(inputs, output, *overrides, skip=(), **options):
    config = load_config(overrides=overrides, skip=skip, kind="media")
    return curate(inputs, output, config, execution=Execution(workers=1), **options)


def write_pairs(folder, pairs):
    files = {f"{name}.jpg": saved(image, quality=90) for name, (image, _) in pairs.items()}
    return write_files(folder, files | {f"{name}.txt": caption for name, (_, caption) in pairs.items()})


def faces_in(image, face_model):
    """By OpenCV's own use of the model."""
    found = cv2.FaceDetectorYN.create(face_model, "", image.size, 0.8).detect(np.asarray(image)[..., ::-1].copy())[1]
    return [] if found is None else found[:, :4].tolist()


def words_in(image):
    return " ".join(word.text for word in ocr.read_words(image, OcrSettings()))


@pytest.fixture(scope="module")
def curated(tmp_path_factory, stand_ins):
    folder = tmp_path_factory.mktemp("media")
    pairs = {
        "portrait": (PORTRAIT, "A portrait of a woman in a navy uniform"),
        "portrait-unnamed": (PORTRAIT.resize((400, 470)), "DSC_0001.JPG"),
        "temple": (TEMPLE, "A Chinese temple tower above a lake"),
        "temple-twin": (TEMPLE, "A Chinese temple by a lake"),
        "temple-copy": (ImageOps.mirror(TEMPLE.crop((20, 10, 620, 410))).reduce(2), "A Chinese pagoda"),
        "temple-wrong": (TEMPLE.reduce(3), "Two boys play football on a beach"),
        "flower": (FLOWER, "An orange dahlia flower"),
        "flower-unnamed": (FLOWER.reduce(2), ""),
        "notice": (NOTICE, "A notice about a lost cat"),
        "notice-unnamed": (NOTICE.crop((0, 0, 520, 200)), "image"),
    }
    lines = ["The river rose in the night, and the bridge fell.", "Bakers may write to bob@example.org for more flour."]
    write_files(folder / "in", {"book.pdf": make_pdf(*(text(72, 700, line, 16) for line in lines))})
    run(write_pairs(folder / "in", pairs), folder / "out", *stand_ins, FLOWERS, "input.page_pixels=600000")
    write_report(folder / "out")
    return folder / "out"


def test_each_stage_drops_what_it_is_for(curated):
    signals = rows(curated, "signals")
    assert {row["source"].removesuffix(".jpg"): row["reason"] for row in signals if row["reason"]} == {
        "portrait-unnamed": "junk_caption",
        "temple-twin": "exact_duplicate",
        "temple-copy": "near_duplicate",
        "temple-wrong": "poor_match",
        "flower": "unsafe_image",
        "flower-unnamed": "no_caption",
        "notice-unnamed": "junk_caption",
    }
    [winner] = [row for row in signals if row["source"] == "temple.jpg"]
    assert {row["duplicate_of"] for row in signals} == {None, winner["id"]} and dict(winner["values"])["copies"] == 3


def test_the_shards_show_no_face_and_no_personal_data(curated, face_model):
    kept = {(row["source"], row["page"]): row for row in rows(curated)}
    shown = {name: pictures.decode(bytes_of(curated, row)) for name, row in kept.items()}
    assert kept["portrait.jpg", None]["faces"] == len(faces_in(PORTRAIT, face_model)) == 1
    assert faces_in(shown["portrait.jpg", None], face_model) == []
    assert re.fullmatch(r"A notice about a lost cat\nLost cat.* to <EMAIL\w*> today", kept["notice.jpg", None]["text"])
    for name, stays in ((("notice.jpg", None), "Biscuit"), (("book.pdf", 2), "flour")):
        assert stays in (words := words_in(shown[name])) and "example" not in words
    assert b"@example" not in everything(curated)


def test_even_the_thumbnails_of_records_that_were_dropped_early_pass_every_safeguard(curated, face_model):
    names = {row["id"]: row["source"].removesuffix(".jpg") for row in rows(curated, "signals")}
    groups = json.loads((curated / "summary.json").read_text())["samples"].values()
    samples = {names[sample["id"]]: sample for reasons in groups for each in reasons.values() for sample in each}
    assert {name for name, sample in samples.items() if "thumbnail" not in sample} == {"flower", "flower-unnamed"}
    assert samples["flower"]["lines"] == []
    portrait, notice = (samples[f"{name}-unnamed"]["thumbnail"] for name in ("portrait", "notice"))
    assert portrait in (curated / "report.html").read_text()
    portrait, notice = (pictures.decode(base64.b64decode(each)) for each in (portrait, notice))
    assert faces_in(PORTRAIT.resize(portrait.size), face_model) and not faces_in(portrait, face_model)
    assert (np.asarray(notice.convert("L")) < 40).sum(1).max() > 80  # A black bar, as long as the address.


def test_a_new_threshold_needs_no_model(curated, stand_ins, monkeypatch):
    monkeypatch.setattr(VisionModel, "run", lambda *_: pytest.fail("a model ran"))
    shutil.copytree(curated.with_name("out.work"), work := curated.with_name("again.work"))
    overrides = [*stand_ins, FLOWERS, "input.page_pixels=600000", "quality.min_score=0.99"]
    again = curated.with_name("again")
    run(curated.with_name("in"), again, *overrides, skip=["thumbnails", "faces"], work=work)
    assert [row["source"] for row in rows(again)] == ["book.pdf"] * 2


def test_copies_are_found_across_clusters_and_against_an_earlier_folder(curated, tmp_path):
    pairs = {"old": (TEMPLE.reduce(2), "A temple"), "new": (FLOWER, "A flower"), "copy": (FLOWER.reduce(2), "A flower")}
    options = {"skip": ["quality", "ocr", "unsafe", "faces"], "against": [curated]}
    run(write_pairs(tmp_path / "in", pairs), tmp_path / "out", "dedup.cluster_size=4", "dedup.probes=2", **options)
    names = {row["id"]: row["source"] for folder in (curated, tmp_path / "out") for row in rows(folder)}
    lost = {row["source"]: names[row["duplicate_of"]] for row in rows(tmp_path / "out", "dropped")}
    assert lost == {"old.jpg": "temple.jpg", "copy.jpg": "new.jpg"}
    with pytest.raises(FodderError, match=r"another dedup\.model"):
        run(tmp_path / "in", tmp_path / "other", "dedup.model=google/vit-base-patch16-224", **options)


@pytest.mark.parametrize("scale", [0.15, 1, 4])
def test_a_face_of_any_size_lies_within_its_box(face_model, scale):
    [(x, y, width, height)] = np.array(faces_in(PORTRAIT, face_model)) * scale
    image = PORTRAIT.resize((round(scale * PORTRAIT.width), round(scale * PORTRAIT.height)))
    left, top, right, bottom = FaceDetector(face_model).find(image, 0.5)[0]
    assert left <= x and top <= y and right >= x + width and bottom >= y + height and right - left < 2 * width


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("unsafe.model={}", "unsafe stage can't run without its model.*--skip unsafe"),
        ("faces.model={}/a.jpg", "faces stage can't run without its model.*--skip faces"),
        ("unsafe.labels=nsfw", 'has no label "nsfw"'),
        ("ocr.languages=klingon", "no data for klingon"),
    ],
)
def test_a_safeguard_that_cannot_work_stops_the_run_before_it_starts(tmp_path, stand_ins, override, message):
    inputs = write_files(tmp_path / "in", {"a.jpg": jpeg(0), "a.txt": "Blots"})
    with pytest.raises(FodderError, match=message):
        run(inputs, tmp_path / "out", *stand_ins, override.format(inputs), skip=["quality", "dedup"])
    assert not (tmp_path / "out").exists()
