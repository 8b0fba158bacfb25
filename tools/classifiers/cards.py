"""The cards of the shipped models, with scores measured as they are written."""

from pathlib import Path

import numpy as np

from classifiers.fasttext_model import FastTextModel
from classifiers.fitting.cards import Card, write_card
from classifiers.fitting.evaluation import estimate, markdown_table, roc_area
from classifiers.models import ENCODERS, WEIGHTS
from tools.classifiers.encoders import RECIPES
from tools.classifiers.fast_models import wikipedia_examples
from tools.classifiers.measures import Tiers, measures
from tools.classifiers.rows import Columns

_QUALITY = "Quality: FineWeb-Edu's annotations by Llama-3-70B-Instruct (ODC-By 1.0)"
_OTHER_QUALITY = "Quality: Modalities' annotations of Common Crawl by Llama-3.1-70B-Instruct (no licence stated)"
_DANISH = "Quality: the Danish labels of FineWeb-C's volunteers (ODC-By 1.0)"
_TOPICS = "Topics: WebOrganizer's examples, Wettig et al., arXiv:2502.10341 (no licence stated)"
_CLEAN = "GitHub files (their own licences are unknown) and Stack Exchange posts (CC BY-SA), labelled by provenance"
_PAGES = (
    "Code and reasoning: pages from WebOrganizer, FineWeb (ODC-By 1.0), WCXB (CC BY 4.0), Common Crawl and "
    "extractors' test sets, model-labelled from excerpts in `tools/classifiers/page_labels.csv`. "
    "The other pages of those sets count as neither"
)
_ORDINARY = "As negatives: HPLT v2 excerpts (MIT), FineWeb-2 (ODC-By 1.0) and Wikipedia (CC BY-SA 4.0)"
_CITED = "Pages that Wikipedia's editors cited, from WiCE (ODC-By), against FineWeb pages (ODC-By 1.0)"

# Each role's purpose and data.
_MODELS = {
    "quality": ("The educational value of an English page, from 0 to 5.", [_QUALITY]),
    "code": ("Whether a page is source code or works through code.", [_PAGES, _CLEAN, _ORDINARY]),
    "reasoning": ("Whether a page reasons in mathematics, science or engineering.", [_PAGES, _CLEAN, _ORDINARY]),
    "topic": ("The topic of an English page, among WebOrganizer's 23.", [_TOPICS, _CLEAN]),
    "wikipedia": ("The probability that English Wikipedia cites a page, were half of all pages cited.", [_CITED]),
    "multilingual_quality": ("The educational value of a page in 26 European languages.", [_OTHER_QUALITY, _DANISH]),
    "encoder": ("Quality, code, reasoning and topic of an English page.", [_QUALITY, _TOPICS, _PAGES, _CLEAN]),
    "multilingual_encoder": (
        "Quality and topic of a page in another language than English. The topic is learned from English pages.",
        [_OTHER_QUALITY, _TOPICS],
    ),
}
_CREDIT = "The labels are the work of those named above. The pages remain their authors'."
_LICENCE = "The weights are under the same terms as Fodder. Those of each source of data are beside it above."


def write_cards(data: Path, rows: Columns, tiers: Tiers) -> None:
    for role, (purpose, sources) in _MODELS.items():
        lines = _wikipedia_scores(data, rows) if role == "wikipedia" else _scores(role, rows, tiers)
        scores = markdown_table(("Measure", "Rows", "Value (95% interval)"), lines)
        path = WEIGHTS / f"{role}.{'safetensors' if role in ENCODERS else 'ftz'}"
        write_card(str(path), Card(purpose, _method(role), sources, _CREDIT, _LICENCE, scores))
        print(f"{path.name}\n{scores}\n")


def _method(role: str) -> str:
    model = "fastText on Fodder's feature line, solved as a penalised logistic regression"
    if role in ENCODERS:
        recipe = RECIPES[role]
        plan = recipe.plan
        layers = f"the lowest {plan.layers} layers of " if plan.layers else ""
        tuning = f"LoRA of rank {plan.rank} above layer {plan.frozen_layers}" if plan.method == "lora" else "frozen"
        model = (
            f"Linear heads on {layers}`{recipe.base}` (Apache-2.0; {tuning}), which reads the first "
            f"{plan.max_tokens} tokens. Fodder averages them with fastText, as do the scores below"
        )
    return f"{model}. `python -m tools.classifiers` trains it."


def _scores(role: str, rows: Columns, tiers: Tiers) -> list[tuple[str, str, str]]:
    score = tiers.encoder if role in ENCODERS else tiers.fast
    lines = []
    for each in measures(rows):
        if role in each.roles:
            value = estimate(each.metric, rows[each.task][each.rows], score(each.task, each.rows))
            lines.append((each.title, str(len(each.rows)), str(value)))
    return lines


def _wikipedia_scores(data: Path, rows: Columns) -> list[tuple[str, str, str]]:
    texts, targets = wikipedia_examples(data, rows, "test")
    model = FastTextModel(str(WEIGHTS / "wikipedia.ftz"))
    area = estimate(roc_area, targets.shares[:, 1], np.array([model.predict(text, "en")["1"] for text in texts]))
    return [("Cited or not, ROC area", str(len(texts)), str(area))]
