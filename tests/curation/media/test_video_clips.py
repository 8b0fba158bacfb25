import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from benchmarks.made_up_clips import sound_file, video_file
from curation.media.containers import Unfit
from curation.media.video.captions import fix_capitals
from curation.media.video.encoding import FACE, to_mp4, with_faces_blurred
from curation.media.video.frames import decode_video, middle_frame, pictures_at
from curation.media.video.motion import survey
from curation.media.video.settings import ClipSettings, MotionSettings

NO_FACES = np.zeros(0, FACE)


def board(seed=0, size=(96, 64)):
    cells = np.random.default_rng(seed).integers(0, 256, (16, 24), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.NEAREST).convert("RGB")


def greys(count, size=(64, 48)):
    return [Image.new("RGB", size, (10 * number,) * 3) for number in range(count)]


def numbers(pictures):
    return [round(np.mean(picture) / 10) for picture in pictures]


def reason(data, **limits):
    with pytest.raises(Unfit) as unfit:
        list(decode_video(data, ClipSettings(**limits)))
    return unfit.value.drop.reason


def rewritten(data, faces=NO_FACES):
    return to_mp4(with_faces_blurred(decode_video(data), faces))


@pytest.mark.parametrize("format", ["mp4", "matroska", "avi", "mpegts", "flv"])
def test_frames_are_picked_by_their_time(format):
    data = video_file(greys(20), format=format)
    assert numbers(pictures_at(data, [0, 0.01, 0.55, 1.95, 7])) == [0, 5, 19]
    assert survey(decode_video(data))[:3] == pytest.approx((64, 48, 2))


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"max_pixels": 3000}, "too_many_pixels"),
        ({"max_frames": 19}, "too_many_frames"),
        ({"max_seconds": 1.9}, "too_long"),
    ],
)
def test_a_header_past_a_limit_is_refused_before_any_frame(limit, expected):
    with pytest.raises(Unfit) as unfit:
        next(decode_video(video_file(greys(20)), ClipSettings(**limit)))
    assert unfit.value.drop.reason == expected


def test_a_huge_frame_is_refused_by_its_size():
    assert reason(video_file(greys(1, (2560, 1920))), max_pixels=1000) == "too_many_pixels"


def test_limits_hold_where_the_start_of_a_file_hides_the_rest():
    """Transport streams can be joined, and each part's clock starts anew."""
    small, large = (video_file(greys(10, size), rate=1, format="mpegts") for size in ((64, 48), (80, 60)))
    assert reason(small * 3, max_seconds=15) == "too_long"
    assert reason(small * 3, max_frames=15) == "too_many_frames"
    assert reason(small + large, max_pixels=64 * 48) == "too_many_pixels"
    assert survey(decode_video(rewritten(small + large)))[:3] == pytest.approx((64, 48, 20))


def test_a_file_without_a_whole_video_is_unfit_and_has_no_thumbnail():
    data = video_file(greys(20))
    assert reason(data[: len(data) // 2]) == reason(b"ffconcat version 1.0\nfile other.mp4\n") == "damaged_record"
    assert reason(sound_file(np.zeros(8000), "ipod", "aac")) == "no_video"
    assert middle_frame(data[: len(data) // 2], None) is None
    assert numbers([middle_frame(data, 2.1), middle_frame(data, None)]) == [10, 0]


def test_stills_and_slide_shows_have_little_motion_and_a_small_moving_thing_has_much():
    random, still = np.random.default_rng(0), board(size=(384, 256))
    grainy = [Image.fromarray(np.uint8((still + random.normal(0, 4, (256, 384, 1))).clip(0, 255))) for _ in range(10)]
    ball = [still.copy() for _ in range(10)]
    for number, picture in enumerate(ball):
        picture.paste("white", (15 * number, 100, 15 * number + 20, 120))
    slides = [board(number // 20) for number in range(80)]
    clips = [video_file(each) for each in ([still], grainy, slides, ball)] + [video_file(slides[::20], Fraction(1, 2))]
    moves = [survey(decode_video(each)).motion >= MotionSettings().min_motion for each in clips]
    assert moves == [False, False, False, True, False]


def test_a_clip_is_written_upright_and_without_sound_or_tags():
    picture = Image.new("RGB", (65, 47), (200, 30, 30))
    picture.paste((30, 160, 60), (32, 0, 65, 47))
    data = video_file([picture] * 5, tags={"location": "+48.8584+002.2945/", "title": "Ann"}, rotation=90, sound=True)
    assert b"loci" in data and b"Ann" in data
    written = rewritten(data)
    assert b"loci" not in written and b"Ann" not in written and written == rewritten(data)
    with av.open(io.BytesIO(written)) as mp4:
        assert [stream.type for stream in mp4.streams] == ["video"]
        assert mp4.duration == 500_000
        frames = list(mp4.decode())
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    shown = frames[0].to_image()
    assert (frames[0].rotation, shown.size) == (0, (48, 66))
    # A quarter turn counterclockwise takes the right half to the top.
    assert [*shown.getpixel((24, 10)), *shown.getpixel((24, 55))] == pytest.approx([30, 160, 60, 200, 30, 30], abs=5)


def test_a_face_found_in_one_frame_is_blurred_in_its_neighbours_too():
    written = rewritten(video_file([board()] * 10), np.array([(0.5, (0, 0, 48, 64))], FACE))
    pictures = [np.asarray(frame.picture()) for frame in decode_video(written)]
    assert [number for number, each in enumerate(pictures) if each[:, :48].std() < 30] == [3, 4, 5, 6, 7]
    assert all(each[:, 48:].std() > 60 for each in pictures)


@pytest.mark.parametrize(
    ("caption", "language", "expected"),
    [
        ('MY DOG AND I SWIM. "WHAT A DAY!"', "en", 'My dog and I swim. "What a day!"'),
        ("СОБАКА БЕЖИТ ПО ПЛЯЖУ", "ru", "Собака бежит по пляжу"),
        ("İKİ KIZ KIYIDA OYNUYOR", "tr", "İki kız kıyıda oynuyor"),
        ("NASA launches the SLS from KSC", "en", "NASA launches the SLS from KSC"),
        ("BMW X5 GT", "en", "BMW X5 GT"),
        ("一只狗在海滩上奔跑，旁边有一个孩子", "zh", "一只狗在海滩上奔跑，旁边有一个孩子"),
    ],
)
def test_only_a_caption_in_capitals_is_changed(caption, language, expected):
    assert fix_capitals(caption, language) == expected
