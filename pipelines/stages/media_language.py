from curation.document import Document, Drop
from curation.media.row import SPEECH
from pipelines.stages.language import Language


class CaptionLanguage(Language):
    """Identifies the language of a caption. That of speech is told by its sound."""

    name = "language"
    skips, spares = (SPEECH,), ()

    def apply(self, document: Document) -> Drop | None:
        return super().apply(document) if document.text else None
