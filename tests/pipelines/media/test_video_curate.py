"""Runs on short clips, with real models."""

import io

import av
import numpy as np
from PIL import Image

from benchmarks.made_up_clips import video_file, with_text
from classifiers.media.faces import FaceDetector
from curation.media import hashes
from curation.media.video.frames import decode_video
from fodder.reports import write_report
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution
from tests.curation.media.made_media import picture, write_files
from tests.pipelines.media.curated_media import bytes_of, everything, rows


def run(tmp_path, files, overrides, skip):
    config = load_config(overrides=overrides, skip=skip, kind="media")
    curate(write_files(tmp_path / "in", files), out := tmp_path / "out", config, execution=Execution(workers=1))
    return out, rows(out, "corpus"), {row["source"]: row["reason"] for row in rows(out, "dropped")}


def pan(image):
    return [image.transform(image.size, Image.Transform.AFFINE, (1, 0, 4 * step, 0, 1, 0)) for step in range(10)]


def signing(shared_data):
    frames = decode_video((shared_data / "media/video/sign-milk.mkv").read_bytes())
    return [frame.picture().resize((320, 240)) for frame in list(frames)[::5]]


def test_clips_are_filtered_and_the_rest_written_without_their_location(tmp_path):
    listed, moving = picture(1, (320, 240)), pan(picture(2, (320, 240)))
    files = {
        "good.mp4": video_file(moving, tags={"location": "+48.8584+002.2945/"}, sound=True),
        "good.txt": "BLOTS OF COLOUR DRIFT BY. ASK ANN@EXAMPLE.ORG",
        "still.mp4": video_file(moving[:1] * 10),
        "titles.mp4": video_file(with_text(each, ["Watch until the end"] * 4, 0.12, 0.2) for each in moving),
        "phone.mp4": video_file(with_text(each, ["ann@example.org"], 0.08, 0.9, on_band=True) for each in moving),
        "listed.mp4": video_file([*moving, listed]),
        "listed.txt": "A caption that must vanish",
        "brief.mp4": video_file(moving),
        "brief.txt": "Nice colours",
        "cut.mp4": video_file(moving)[:900],
    }
    (tmp_path / "list").write_text(hashes.phash(listed).hex())
    overrides = [f"hash_lists.files={tmp_path / 'list'}", "video_text.frames=1"]
    out, (kept,), dropped = run(tmp_path, files, overrides, skip=("quality", "unsafe", "faces"))
    assert dropped == {
        "still.mp4": "little_motion",
        "titles.mp4": "much_text",
        "phone.mp4": "personal_data",
        "listed.mp4": "listed_hash",
        "brief.mp4": "short_caption",
        "cut.mp4": "damaged_record",
    }
    assert kept["text"] == "Blots of colour drift by. Ask <EMAIL_ADDRESS>"
    assert b"must vanish" not in everything(out) and b"loci" not in bytes_of(out, kept)


def detail(image):
    return np.square(np.diff(np.asarray(image.convert("L"), float), 2)).mean()


def test_models_judge_captions_and_frames_and_blur_faces(shared_data, tmp_path, stand_ins, face_model):
    man, photos = signing(shared_data), shared_data / "media/images"
    pizza = Image.open(photos / "000000121647.jpg").resize((320, 240))
    files = {
        "right.mp4": video_file(man[:10]),
        "right.txt": "A young man in a grey T-shirt makes a fist.",
        "wrong.mp4": video_file(man[1:]),
        "wrong.txt": "A herd of elephants crosses a river.",
        "unsafe.mp4": video_file([*man[:10], pizza]),
    }
    out, (kept,), dropped = run(tmp_path, files, [*stand_ins, "video_match.frames=2"], skip=())
    assert dropped == {"wrong.mp4": "poor_frame_match", "unsafe.mp4": "unsafe_frame"}
    assert kept["match_score"] > 0.1 and kept["unsafe_score"] < 0.01 and kept["faces"] == 1
    write_report(out)
    assert (out / "report.html").read_text().count("data:image/jpeg") >= 2
    with av.open(io.BytesIO(bytes_of(out, kept))) as mp4:
        written = [frame.to_image() for frame in mp4.decode(video=0)]
    for before, after in zip(man[:10], written, strict=True):
        (face,) = FaceDetector(face_model).find(before, 0.5)
        assert detail(after.crop(face)) < detail(before.crop(face)) / 4
