from classifiers import Encoders, Models, apply_encoded, needs_encoder
from fodder_core.schema import DOMAINS, FAST_DOMAIN
from pipelines.engine import Batch
from pipelines.engine.tally import add
from pipelines.stages.scoring import Scoring, scores_of

_loaded: dict[str, Encoders] = {}


class Encoder(Scoring):
    """Transformers score the documents that fastText leaves a chance, and may change their domain."""

    part_of = "quality"
    reads = ("text", "language")
    with_encoders = wants_gpu = True
    batch_rows, cost = 256, 30

    @property
    def is_needed(self) -> bool:
        return self.settings.encoder or any(not model.is_fasttext for model in self.settings.models.values())

    def apply_batch(self, batch: Batch) -> None:
        hopeful = [each for each in batch.rows if needs_encoder(scores_of(each), each.language, self.settings)]
        if missing := [each for each in hopeful if self.memo_key(each) not in batch.memo]:
            scores = _encoders(self.models()).score(
                [each.text for each in missing], [each.language for each in missing]
            )
            batch.memo.update(zip(map(self.memo_key, missing), scores, strict=True))
            add(batch.tally, "encoded", amount=len(missing))
        for document in hopeful:
            domain, document.values["fast_quality_score"] = document.domain, document.quality_score
            self.set_scores(document, apply_encoded(scores_of(document), batch.memo[self.memo_key(document)]))
            if document.domain != domain:
                document.values[FAST_DOMAIN] = DOMAINS.index(domain)


def _encoders(models: Models) -> Encoders:
    """Loaded once a process."""
    if repr(models) not in _loaded:
        _loaded.clear()
        _loaded[repr(models)] = Encoders(models)
    return _loaded[repr(models)]
