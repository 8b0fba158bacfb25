"""What the user can set about `fodder tokenize`."""

from pydantic import Field

from curation.reading import InputSettings
from fodder_core.settings import Settings


class TokenizeSettings(Settings):
    """How text becomes token files."""

    tokenizer: str | None = None
    """A model on the Hugging Face hub, a `tokenizer.json` or its folder. By default, SmolLM2's with every byte."""
    eos_token: str | None = None
    """The token that ends each document. By default, the tokenizer's end of text."""
    validation_documents: int = Field(default=10_000, ge=0)
    """About this many documents of each domain of each data set are held out. 0 holds out none."""
    max_validation_share: float = Field(default=0.05, gt=0, le=0.5)
    """A small data set holds out about this share instead."""
    task_bytes: int = Field(default=256 << 20, ge=1)
    """The most stored bytes of input that are gathered into one token file, whose tokens a worker holds in memory."""
    input: InputSettings = InputSettings()
    """How outside data sets are read."""
