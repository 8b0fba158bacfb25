"""From the rows to the two shipped files."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from classifiers import Reading
from classifiers.models import ENCODER_HEAD, FAST_MODEL
from classifiers.network import CLASSES
from classifiers.shipped import EncoderHead, FastModel
from curation.extraction import EVIDENCE
from tools.classifiers.distillation import FOLDS, distil
from tools.classifiers.embeddings import embed
from tools.classifiers.rows import Columns
from tools.classifiers.targets import read_targets

HELD_OUT = "held_out.npz"
"""Each row's logits in both tiers, from linear models that had not seen it. The unsure are drawn by them."""

# A score sums hundreds of weights, so rounding each to a whole standard deviation hardly moves it, and they pack well.
_STEP = 1.0


def train(rows: Columns, work: Path) -> None:
    targets = read_targets(rows)
    pages = [reading_of(rows, row).features() for row in range(len(rows["text"]))]
    is_page = ~np.isin(rows["source"], ("cited_sentences", "web_sentences"))
    embedded = embed(rows["text"][is_page].tolist(), work)
    vectors = np.repeat(embedded.mean(0, keepdims=True), len(pages), 0)
    vectors[is_page] = embedded
    folds = np.where(rows["split"] == "train", [int(key[:4], 16) % FOLDS for key in rows["sha256"]], -1)
    trained = distil(pages, vectors, targets, folds, is_page)

    cited, known = targets["wikipedia"], (targets["wikipedia"].weights > 0) & (folds >= 0)
    odds = LogisticRegression(C=100, fit_intercept=False)
    odds.fit(trained.fast_inputs[known, -1:], cited.values[known, 0] > 0.5, cited.weights[known])
    steps = _STEP * trained.table.std(0)
    fast = FastModel(
        **asdict(trained.fast),
        rarity=trained.rarity,
        table=np.round(trained.table / steps).clip(-127, 127).astype(np.int8),
        steps=steps,
        wikipedia_slope=odds.coef_[0, 0],
        **{name: np.array(targets[name].labels) for name in CLASSES},
    )
    FAST_MODEL.write_bytes(fast.to_bytes())
    ENCODER_HEAD.write_bytes(EncoderHead(**asdict(trained.encoded), projection=trained.projection).to_bytes())
    logits = {
        "fast": trained.fast.logits(trained.fast_inputs),
        "encoder": trained.encoded.logits(trained.encoded_inputs),
    }
    np.savez(work / HELD_OUT, allow_pickle=False, **logits)


def reading_of(rows: Columns, row: int) -> Reading:
    evidence = {name: float(rows[name][row]) for name in EVIDENCE if not np.isnan(rows[name][row])}
    return Reading(rows["text"][row], rows["language"][row], rows["line_kinds"][row], evidence)
