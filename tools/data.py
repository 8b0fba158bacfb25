"""Where the public data sets are that the benchmarks, these tools and some tests read. docs/data.md lists them."""

import os
from pathlib import Path

DATA = Path(os.environ.get("FODDER_DATASETS") or Path(__file__).resolve().parents[2] / "shared" / "data")
