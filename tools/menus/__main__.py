"""Train the model that finds menus in plain text, on the pages that aren't held out."""

import argparse
import time
from pathlib import Path

from curation.menus.entry import MODEL_PATH
from fodder_core import storage
from tools.data import DATA
from tools.menus.fit import fit_model
from tools.menus.pages import make_up_pages, read_marked_pages, render_pages, shrink_pages


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.menus", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that has web/extraction and labelled")
    parser.add_argument("--output", type=Path, default=MODEL_PATH)
    options = parser.parse_args()
    if not (options.data / "web" / "extraction").is_dir():
        parser.error(f"{options.data} has no web/extraction. Name the data folder with --data.")
    rendered = list(render_pages(options.data))
    tested = {page.host for page in rendered if page.is_held_out}
    rendered = [page for page in rendered if page.host not in tested]
    marked = [page for page in read_marked_pages(options.data) if not page.is_held_out]
    pages = [*rendered, *make_up_pages(options.data, rendered)]
    pages += [*shrink_pages(pages), *marked]
    content = fit_model(pages).to_bytes()
    storage.write_bytes(str(options.output), content)
    print(f"Trained on {len(rendered):,} rendered and {len(marked):,} marked pages, {len(pages):,} in all.")
    print(f"Wrote {len(content):,} bytes to {options.output} after {time.process_time():.0f} CPU-seconds.")


if __name__ == "__main__":
    main()
