"""The user's lists of perceptual hashes."""

import io
import re

import numpy as np
from PIL import Image

from curation.document import Drop
from curation.media.hashes import pdq, phash
from curation.media.settings import HashListSettings
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.tables.formats import open_text

_HASH = re.compile(r"(?<![\w./-])(?:0x)?([0-9a-f]{64}|[0-9a-f]{16})(?![\w./-])", re.IGNORECASE)
_WORDS = {"pdq": 4, "phash": 1}
_LARGEST = 512


def compile_lists(settings: HashListSettings) -> bytes:
    """A title or a header may stand above the hashes. Any later line without one is refused."""
    found: dict[int, set[bytes]] = {8 * words: set() for words in _WORDS.values()}
    for path in settings.files:
        has_begun = False
        with open_text(path, "replace") as lines:
            for number, line in enumerate((line.partition("#")[0] for line in lines), 1):
                hashes = [bytes.fromhex(digits) for digits in _HASH.findall(line)]
                for each in hashes:
                    found[len(each)].add(each)
                if has_begun and not hashes and line.strip(' \t\r\n,;"'):
                    raise _no_hash(f"{storage.redact(path)}, line {number},")
                has_begun |= bool(hashes)
        if not has_begun:
            raise _no_hash(storage.redact(path))
    np.savez(file := io.BytesIO(), **{name: _to_words(sorted(found[8 * n]), n) for name, n in _WORDS.items()})  # type: ignore[arg-type]
    return file.getvalue()


class HashList:
    def __init__(self, path: str) -> None:
        with np.load(path) as arrays:
            self._listed = dict(arrays)

    def check(self, image: Image.Image, settings: HashListSettings) -> Drop | None:
        """The picture is tried mirrored and turned, too."""
        (small := image.copy()).thumbnail((_LARGEST, _LARGEST))
        views = [small, *map(small.transpose, Image.Transpose)]
        for name, hash in (("pdq", pdq), ("phash", phash)):
            if len(listed := self._listed[name]):
                own = _to_words(list(map(hash, views)), _WORDS[name])
                distance = min(np.bitwise_count(listed ^ each).sum(1).min() for each in own)
                if distance <= getattr(settings, f"max_{name}_distance"):
                    return Drop("listed_hash", f"{name}, {distance} bits apart")
        return None


def _to_words(hashes: list[bytes], words: int) -> np.ndarray:
    return np.frombuffer(b"".join(hashes), "<u8").reshape(-1, words)


def _no_hash(place: str) -> FodderError:
    return FodderError(
        f"{place} holds no perceptual hash. Each line needs one: PDQ as 64 hex digits, or pHash as 16. "
        "A spreadsheet may have taken it for a number. The file must be UTF-8."
    )
