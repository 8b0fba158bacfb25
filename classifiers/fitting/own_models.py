"""`fodder classifier train` and `eval`: from labelled texts to a model file with its card, and back to scores."""

import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from classifiers.fasttext_model import FastTextModel
from classifiers.features import feature_line, language_token
from classifiers.fitting.cards import Card, describe_table, write_card
from classifiers.fitting.evaluation import report
from classifiers.fitting.examples import Examples
from classifiers.fitting.targets import Targets
from classifiers.models import local_folder, resolve_model
from classifiers.score_table import Scorer
from classifiers.scores import CLASS_NAMES, FIELDS, Prediction, as_numbers, likeliest, value_of
from classifiers.settings import OwnModel, QualitySettings
from curation.document import Drop
from curation.extraction import Extracted, from_plain_text
from curation.language import LanguageSettings
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.settings import Settings

_MIN_ROWS = 10
_SCALE_PENALTY, _CLASS_PENALTY = 0.3, 0.02
_NOT_STATED = "Not stated."


class Training(Settings):
    """The options of `fodder classifier train`."""

    credit: str = _NOT_STATED
    """Who made the texts and the labels."""
    licence: str = _NOT_STATED
    """The terms of the data and of the model."""
    base: str = "distilbert/distilroberta-base"
    """The encoder to start from: a hub name or a folder."""
    method: Literal["heads", "lora", "full"] = "lora"
    """How much of the encoder is trained."""
    epochs: int = Field(4, ge=1)
    """Passes over the data."""
    learning_rate: float | None = Field(None, gt=0)
    """By default, one that suits the method."""
    max_tokens: int = Field(256, ge=8)
    """The encoder reads this many tokens from the start of a text."""


def train_classifier(
    examples: Examples, sources: Sequence[str], output: str, options: Training, say: Callable[[str], None]
) -> str:
    """Train on four fifths of `examples`, write the model and its card, and return its scores on the other fifth."""
    if not storage.is_local(output) or not output.endswith((".ftz", ".safetensors")):
        raise FodderError(f"--output must be a local .ftz file for fastText, or .safetensors for an encoder: {output}")
    if output.endswith(".ftz") and (unused := sorted(options.model_fields_set - {"credit", "licence"})):
        flag = unused[0].replace("_", "-")
        raise FodderError(f"--{flag} is for encoders, and .ftz means fastText. Name a .safetensors --output.")
    train, test = examples.part(held_out=False), examples.part(held_out=True)
    if len(train.texts) < _MIN_ROWS or not test.texts:
        raise FodderError(f"{len(examples.texts)} labelled rows are too few to train and test on. Label some hundreds.")
    targets = train.targets()
    purpose = f"Chooses among {len(targets.labels)} classes: {', '.join(targets.labels)}."
    if train.is_numeric:
        purpose = f"Gives a score from {targets.labels[0]} to {targets.labels[1]}."
    say(f"{purpose} Training on {len(train.texts):,} rows, with {len(test.texts):,} held out.")
    data = [*map(describe_table, sources), *(f"Model-labelled by {judge}" for judge in examples.judges)]
    data += [f"{len(train.texts):,} rows trained on, {len(test.texts):,} held out, {examples.skipped:,} skipped"]
    # An earlier model stays until this one has been tested.
    draft = str(Path(output).with_name(f".{uuid.uuid4().hex}{Path(output).suffix}"))
    try:
        if output.endswith(".ftz"):
            method = _train_fasttext(train, targets, draft)
        else:
            method = _train_encoder(train, targets, draft, options, say)
        scores = report(test.labels, predict(OwnModel(path=draft), test))
        write_card(output, Card(purpose, method, data, options.credit, options.licence, scores), draft)
        os.replace(draft, output)
    finally:
        storage.remove(draft)
    return scores


def predict(source: OwnModel, examples: Examples) -> list[float | str]:
    """The model's score for each text, or its class where the labels are classes."""
    model = resolve_model(source)
    predictions: list[Prediction]
    if model.kind == "fasttext":
        loaded = FastTextModel(model.path)
        predictions = [loaded.predict(text, "en") for text in examples.texts]
    else:
        from classifiers.encoder import load_transformer

        predictions = [next(iter(heads.values())) for heads in load_transformer(model).predict(examples.texts)]
    first = predictions[0]
    if not examples.is_numeric:
        if not isinstance(first, dict) or not set(map(str.casefold, first)) & set(map(str.casefold, examples.labels)):
            raise FodderError(
                f'The labels are classes such as "{examples.labels[0]}", which {source.path} never gives.'
            )
        return [likeliest(prediction) for prediction in predictions]  # type: ignore[arg-type]
    label = source.label
    if isinstance(first, dict) and not (label in first if label else as_numbers(first)):
        raise FodderError(f"{source.path} has the labels {', '.join(first)}. Name the one to score with --positive.")
    return [value_of("score", prediction, label) for prediction in predictions]


def predict_configured(name: str, examples: Examples, language: LanguageSettings, quality: QualitySettings) -> list:
    """One of the scores, or the topic, as `fodder score` gives it with these settings."""
    if examples.is_numeric == (name in CLASS_NAMES):
        wanted = f"names of {name}s" if name in CLASS_NAMES else "numbers"
        raise FodderError(
            f'To measure "{name}" the labels must be {wanted}, unlike {examples.labels[0]}. Check --label.'
        )
    scored = Scorer(language, quality).score([_page(text) for text in examples.texts])
    return [getattr(scores, FIELDS[name]) for _, _, scores in scored]


def _page(text: str) -> Extracted:
    if isinstance(page := from_plain_text(text), Drop):
        raise FodderError(f'The text "{text:.40}" can\'t be scored ({page.reason}). Remove its row.')
    return page


def _train_fasttext(train: Examples, targets: Targets, output: str) -> str:
    from classifiers.fitting.fasttext_fit import train_fasttext

    penalty = _SCALE_PENALTY if train.is_numeric and len(set(train.labels)) > 2 else _CLASS_PENALTY
    lines = [feature_line(text, "en") for text in train.texts]
    train_fasttext(lines, targets, output, penalty, admits=lambda token: token != language_token("en"))
    return f"fastText on Fodder's feature line, solved as a logistic regression with an L2 penalty of {penalty}."


def _train_encoder(
    train: Examples, targets: Targets, output: str, options: Training, say: Callable[[str], None]
) -> str:
    from classifiers.encoder import default_device
    from classifiers.fitting.encoder_fit import Plan, new_encoder, save_adapter, train_encoder

    plan = Plan(options.method, options.epochs, options.max_tokens, learning_rate=options.learning_rate)
    folder = local_folder(options.base)
    model = new_encoder(folder, {"label": targets.labels}, plan, default_device())

    def on_epoch(epoch: int, loss: float) -> None:
        say(f"Epoch {epoch} of {plan.epochs} on {model.device}: loss {loss:.4f}")

    train_encoder(model, model.tokenize(train.texts), {"label": targets}, plan, on_epoch)
    # The hub's cache names a model's folder after its commit.
    base, revision = (folder, None) if os.path.isdir(options.base) else (options.base, os.path.basename(folder))
    save_adapter(model, output, base, revision)
    return (
        f"`{base if revision else Path(base).name}`, whose own licence also applies, trained by the method "
        f"`{plan.method}` for {plan.epochs} epochs on the first {model.max_tokens} tokens of each text."
    )
