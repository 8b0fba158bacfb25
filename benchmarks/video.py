"""Video: what the stages keep of the sample clips, of stills, of clips under text, and of right and wrong captions.

python benchmarks/video.py [--data FOLDER]
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from made_up_clips import video_file, with_text
from PIL import Image
from process_tree import processor

from classifiers.media.matching import Matcher, find_matcher
from curation.media.settings import MatchSettings, OcrSettings
from curation.media.video.captions import match_score
from curation.media.video.frames import decode_video, pictures_at, spread
from curation.media.video.motion import survey
from curation.media.video.overlays import read_overlay
from curation.media.video.settings import MotionSettings, OverlaySettings, VideoMatchSettings
from tools.data import DATA

# A model wrote these, from looking at the clips.
CAPTIONS = {
    "bottles.mp4": [
        "A hand picks up plastic water bottles from a table and puts them back.",
        "Three bottles with blue caps in front of a grey wall",
        "Someone moves bottles around",
        "Eine Hand nimmt Wasserflaschen vom Tisch.",
    ],
    "sign-book.mkv": [
        "A woman in a yellow hoodie opens her hands like a book.",
        "A person uses sign language in an office",
        "Woman gesturing at the camera",
        "Une femme en sweat jaune fait un geste avec les mains.",
    ],
    "bigbuckbunny.mp4": [
        "A big grey rabbit climbs out of his burrow and stretches.",
        "Animated bunny waking up on a grassy hill",
        "A cartoon animal yawns",
        "Un conejo gordo sale de su madriguera.",
    ],
    "cars.mp4": [
        "Cars drive through a car park, seen from above.",
        "A red car and a white car pass each other on asphalt",
        "Overhead traffic camera footage",
        "Carros passam por um estacionamento vistos de cima.",
    ],
    "sign-milk.mkv": [
        "A young man in a grey T-shirt opens and closes his fist.",
        "A man with a lanyard makes a sign with one hand",
        "Sign language lesson indoors",
        "Ein junger Mann im grauen T-Shirt ballt die Faust.",
    ],
}
TUNING = ("bottles.mp4", "sign-book.mkv")
"""The limits on text and matches were tried on these alone."""
LINES = ["Ten tricks that nobody told you", "Number seven will surprise you", "Watch until the very end"] * 2
OVERLAYS = {
    "as they are": lambda picture: picture,
    "a subtitle": lambda picture: with_text(picture, LINES[:1], 0.05, 0.9),
    "six lines on a band": lambda picture: with_text(picture, LINES, 0.08, 0.2, on_band=True),
    "six outlined lines": lambda picture: with_text(picture, LINES, 0.08, 0.2),
}


def stills(pictures):
    small, random = [each.resize((384, 256)) for each in pictures], np.random.default_rng(0)
    grainy = (small[0] + random.normal(0, 4, (256, 384, 1)) for _ in range(20))
    return {
        "one frame held, with grain": video_file(Image.fromarray(np.uint8(each.clip(0, 255))) for each in grainy),
        "a slide every two seconds": video_file([each for each in small[::2] for _ in range(20)]),
    }


def measure(data, right, wrong, matcher):
    """Yields what was measured, its value, and whether the clip is kept."""
    clip, match, overlay = survey(decode_video(data)), VideoMatchSettings(), OverlaySettings()
    middle, several, read = (
        list(pictures_at(data, spread(clip.seconds, n))) for n in (1, match.frames, overlay.frames)
    )
    motions = {name: survey(decode_video(each)).motion for name, each in stills(several).items()}
    for name, motion in ({"as they are": clip.motion} | motions).items():
        yield f"motion, {name}", motion, motion >= MotionSettings().min_motion
    for name, change in OVERLAYS.items():
        share = fmean(read_overlay(change(each), OcrSettings())[1] for each in read)
        yield f"text, {name}", share, share <= overlay.max_text_share
    middle, several = map(matcher.embed_images, (middle, several))
    for name, captions in {"right captions": matcher.embed_texts(right), "wrong captions": wrong}.items():
        for first, score in ((match_score(middle, each), match_score(several, each)) for each in captions):
            yield f"{name}, on one frame", first, first >= match.min_frame_score
            yield f"{name}, on several too", score, first >= match.min_frame_score and score >= match.min_score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA / "media")
    folder = parser.parse_args().data
    print(processor())
    matcher = Matcher(find_matcher(MatchSettings())[0])
    photos = (folder / "images" / "captions.jsonl").read_text().splitlines()[::4]
    wrong = matcher.embed_texts([json.loads(line)["captions"][0] for line in photos])
    for title, names in {"Tuning clips": TUNING, "Other clips": sorted(CAPTIONS.keys() - TUNING)}.items():
        results = defaultdict(list)
        for name in names:
            for what, *result in measure((folder / "video" / name).read_bytes(), CAPTIONS[name], wrong, matcher):
                results[what].append(result)
        print(title)
        for what, (values, kept) in ((what, zip(*each, strict=True)) for what, each in results.items()):
            print(f"  {what}: {sum(kept)} of {len(kept)} kept, at {min(values):.3f} to {max(values):.3f}", flush=True)


if __name__ == "__main__":
    main()
