from curation.document import Document, Drop
from curation.language import LanguageIdentifier, LanguageSettings, check_language, resolve_model
from pipelines.engine import Asset, Limit, RowStage


class Language(RowStage):
    """Identifies the language, counts the words, and drops the languages that aren't wanted."""

    settings: LanguageSettings
    can_skip = False
    spares: tuple[str, ...] = ("code",)
    reads: tuple[str, ...] = ("text", "line_kinds")
    writes = ("language", "language_score", "words")

    def resolve(self) -> dict[str, Asset]:
        return {"language": Asset.of(str(resolve_model(self.settings)))}

    def apply(self, document: Document) -> Drop | None:
        language, score = self.load(LanguageIdentifier, "language").identify(document.text, document.line_kinds)
        document.language, document.language_score, document.words = language, score, len(document.split_words())
        return check_language(language, score, self.settings)

    def limits(self, document: Document) -> list[Limit]:
        return [Limit(self.name, "language_score", "", self.settings.min_score, None)]

    def describe(self, document: Document) -> str | None:
        return document.language
