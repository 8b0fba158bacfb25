"""What every local worker of a run needs. Importing this before they are forked pays for it once."""

import pipelines.curate.run
import pipelines.engine.run  # noqa: F401
from curation.words import split_words

split_words("Numba sets itself up at the first call of a kernel.")
