import numpy as np

from curation.media.copies import link_copies
from curation.media.row import SPEECH, all_but
from curation.media.speech.settings import SpeechCopySettings
from pipelines.stages.image_copies import ImageCopies


class SpeechCopies(ImageCopies):
    """Links the segments whose fingerprints are close, and keeps one of each connected component."""

    speech_copies: SpeechCopySettings
    skips = all_but(SPEECH)

    def _link(self, members: np.ndarray) -> np.ndarray:
        return link_copies(members, self.speech_copies.threshold)
