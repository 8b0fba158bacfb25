from typing import Any

from pydantic import field_validator

from fodder_core.settings import Settings
from fodder_core.tables import parse_number


class SelectSettings(Settings):
    """Which of the finished documents stay."""

    top: float | None = None
    """The share to keep of each domain and language, as `10%` or `0.1`. By default, all."""
    by: str = "quality_score"
    """The numeric column that ranks the documents."""
    lowest: bool = False
    """Keep the lowest values instead of the highest, as for `junk_score`."""
    where: str | None = None
    """A condition in DuckDB's SQL on the columns of `corpus/`, `domain` and `words`. It applies before `top`."""

    @field_validator("top", mode="before")
    @classmethod
    def _read_share(cls, value: Any) -> float | None:
        if value is None:
            return None
        share = parse_number(str(value))
        if share is None or not 0 < share <= 1:
            raise ValueError("write a share above 0 and up to 1, such as 10% or 0.1")
        return float(f"{share:.12g}")  # 7 times 0.01 is a little over 0.07.
