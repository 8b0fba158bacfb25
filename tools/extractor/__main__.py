"""Train the extractor's model on all the labelled pages."""

import argparse
import time
from pathlib import Path

from curation.extraction.entry import MODEL_PATH
from fodder_core import storage
from tools.data import DATA
from tools.extractor.examples import read_examples
from tools.extractor.fit import fit_model


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.extractor", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that has web/extraction")
    parser.add_argument("--output", type=Path, default=MODEL_PATH)
    options = parser.parse_args()
    if not (options.data / "web" / "extraction").is_dir():
        parser.error(f"{options.data} has no web/extraction. Name the data folder with --data.")
    examples = read_examples(options.data)
    content = fit_model(examples).to_bytes()
    storage.write_bytes(str(options.output), content)
    hosts = len({example.host for example in examples})
    print(f"Trained on {len(examples):,} pages of {hosts:,} hosts in {time.process_time():.0f} CPU-seconds.")
    print(f"Wrote {len(content):,} bytes to {options.output}. For held-out scores, run benchmarks/extraction.py.")


if __name__ == "__main__":
    main()
