"""Menu removal: precision and recall on held-out pages, the share of clean texts that it touches, and its speed.

python benchmarks/menus.py [--data FOLDER]
"""

import argparse
import os
import platform
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from curation.extraction import Extracted, detect_line_kinds, from_plain_text
from curation.menus import remove_menus
from tools.data import DATA
from tools.menus.pages import Page, is_held_out, read_marked_pages, read_table, render_pages

CLEAN = ("webtext/wikipedia", "webtext/fineweb_english", "webtext/fineweb2_multilingual", "topics/weborganizer")
CLEAN += ("webtext/hplt2_excerpts_more", "quality/registers_human", "topics/code_github", "topics/math_stackexchange")
RAW = ("webtext/chinese_raw", "webtext/commoncrawl_cc_licensed")


def report_lines(pages: Iterable[Page]) -> None:
    by_set = defaultdict(list)
    for page in pages:
        if page.is_held_out:
            by_set[page.set].append(page)
    print(f"{'As WET records':18} pages  removed lines P, R  removed characters P, R  content kept  as dumps  CPU ms")
    for name, found in by_set.items():
        texts = [(text := "\n".join(page.lines), detect_line_kinds(text)) for page in found]
        dumps = np.mean([bool(remove_menus(*text).removed) for text in texts])
        start = time.process_time()
        answers = [remove_menus(*text, is_conversion=True).removed for text in texts]
        milliseconds = (time.process_time() - start) / len(found) * 1e3
        removed = np.concatenate([np.isin(range(len(p.lines)), gone) for p, gone in zip(found, answers, strict=True)])
        is_menu = np.concatenate([page.truth < 0.5 for page in found])
        sizes = np.array([len(line.strip()) for page in found for line in page.lines])
        scores = [
            weights[removed & is_menu].sum() / weights[whole].sum()
            for weights in (sizes > 0, sizes)
            for whole in (removed, is_menu)
        ]
        kept = sizes[~removed & ~is_menu].sum() / sizes[~is_menu].sum()
        print(f"{name:18} {len(found):5}", *(f"{x:10.3f}" for x in (*scores, kept, dumps, milliseconds)))


def report_touched(data: Path) -> None:
    print(f"\n{'As plain text':34} rows  touched  characters removed")
    for name in (*CLEAN, *RAW):
        read = (from_plain_text(row["text"]) for row in read_table(data, name) if is_held_out(row["text"]))
        pages = [page for page in read if isinstance(page, Extracted)]
        lost = np.array([len(page.text) - len(remove_menus(page.text, page.line_kinds).text) for page in pages])
        share = lost.sum() / sum(len(page.text) for page in pages)
        print(f"{name:33} {len(pages):5} {np.count_nonzero(lost):8} {share:10.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA)
    folder = parser.parse_args().data
    print(f"One of {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    report_lines([*read_marked_pages(folder), *render_pages(folder, held_out_only=True)])
    report_touched(folder)
