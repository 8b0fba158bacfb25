from curation.document import Document
from pipelines.engine import RowStage


class StoredLines(RowStage):
    """Gives back the lines that a curated folder lists as removed, once the samples are drawn.

    Their numbers count lines of the uncut text, which is gone, so a sample would mark the wrong ones.
    """

    name, part_of = "stored_lines", "read"
    reads = ("stored_lines",)
    writes = ("removed_lines",)
    sees_dropped = True
    batch_rows = 1024

    def apply(self, document: Document) -> None:
        document.removed_lines = document.stored_lines
