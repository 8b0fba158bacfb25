"""What a run tells of the records that it left out, and of the texts that its tokenizer changed."""

from collections import Counter
from collections.abc import Sequence

from curation.reading import DAMAGE_REASONS, InputSettings
from fodder_core.errors import FodderError
from pipelines.tokenize.surveying import SurveyResult
from pipelines.tokenize.writing import Written


def count_documents(surveys: Sequence[SurveyResult]) -> Counter[str]:
    """By data set."""
    counts = Counter[str]()
    for survey in surveys:
        for cell, documents, _ in survey.cells:
            counts[cell.dataset] += documents
    return counts


def account(surveys: Sequence[SurveyResult], settings: InputSettings) -> tuple[dict[str, int], list[str]]:
    """What was left out, as counts and in words. Too much damage, or nothing to train on, fails the run."""
    left_out, examples = Counter[str](), dict[str, str]()
    for survey in surveys:
        left_out.update(survey.left_out)
        examples = survey.examples | examples
    warnings = [
        f"Left out as {reason}: {count:,}." + (f" The first is in {examples[reason]}." if examples[reason] else "")
        for reason, count in sorted(left_out.items())
    ]
    if not (documents := count_documents(surveys).total()):
        raise FodderError(" ".join(["The inputs hold no text to tokenize.", *warnings]))
    damaged, records = sum(left_out[reason] for reason in DAMAGE_REASONS), left_out.total() + documents
    if damaged > settings.max_damaged_share * records:
        verdict = f"{damaged:,} of {records:,} records are damaged. Mend them, or --set input.max_damaged_share=1."
        raise FodderError(" ".join([verdict, *warnings]))
    return dict(sorted(left_out.items())), warnings


def describe_changes(results: Sequence[Written]) -> list[str]:
    if not (changed := sum(result.changed for result in results)):
        return []
    documents = sum(file.file.documents for result in results for file in result.files)
    first = next(result.first_change for result in results if result.changed)
    return [
        f"The tokenizer changed the text of {changed:,} of {documents:,} documents: their tokens decode to something "
        f"else. The first is in {first}. The default tokenizer and those of `fodder tokenizer train` keep all text."
    ]
