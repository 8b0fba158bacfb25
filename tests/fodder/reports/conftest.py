import shutil
from types import SimpleNamespace

import pytest

from fodder.experiments.summaries import save_summary
from fodder.reports import write_report
from tests.fodder.reports import made_up_runs
from tests.pipelines.crawls import article, run, write_rows

# Each would, if it were obeyed, rename the page or fetch from the server that the test itself starts.
HOSTILE = (
    "</div></pre></svg></style></title><script>document.title='ran'</script><img src=/fetched onerror=\"document."
    "title='ran'\"><a href=/fetched>go</a><!-- {{ 7 * 191 }} \x1b[2J\x1b]0;ran\x07 \u202e [red]"
)
FOOTER = f"Mail zelda.quux@example.org about the <b>shop</b> {HOSTILE[:90]}"
FILTER = f"""
from curation.document import Drop

def check(document):
    document.junk_score = 0.5 if "shop" in (document.url or "") else 0.02
    document.format = "Product Page" if document.junk_score > 0.1 else {HOSTILE[:70]!r}
    if "spam" in (document.url or ""):
        return Drop("junk", "keyword spam")
    return Drop({HOSTILE!r}, "\\n  pii passed") if "filtered" in (document.url or "") else None
"""


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def curated(tmp_path_factory):
    """`later` was deduplicated against `earlier`. Neither has its work beside it any more."""
    root = tmp_path_factory.mktemp("curated")
    earlier, later = root / "earlier", root / "later"
    run([write_rows(root / "old.jsonl", [{"text": article(50), "url": "https://old.example/"}])], earlier)
    rows = [
        *({"text": f"{article(n)}\n{FOOTER}", "url": f"https://shop.example/{n}"} for n in range(8)),
        {"text": article(10), "url": "https://news.example/story?a=1&b=2", "date": "2020-01-01"},
        {"text": article(11), "url": "https://NEWS.example:443/story?b=2&a=1#top", "date": "2021-01-01"},
        {"text": article(11), "url": "https://mirror.example/story", "date": "2022-01-01"},
        {"text": article(12), "url": "https://www.bücher.example/Straße/"},
        {"text": article(13), "url": "https://club.example/join?from=zelda.quux@example.org"},
        {"text": f"{article(14)}\nOur phone: 467 3395, all day.", "url": "https://club.example/467-3395/map"},
        {"text": f"{article(15)}\nAsk zelda@example.org\n  pii passed", "url": f"https://filtered.example/{HOSTILE}"},
        {"text": article(16), "url": "https://spam.example/"},
        {"text": article(50), "url": "https://copy.example/"},
        {"text": f"The {HOSTILE} and the {'w' * 2000}", "url": "javascript:document.title='ran'"},
        {"text": "This is the whole of a short page about the river.", "url": "https://short.example/"},
        '{"text": "broken',
    ]
    (root / "own.py").write_text(FILTER)
    settings = (
        f"filters={root}/own.py:check",
        "quality.min_score.general=0",
        "quality.max_junk_score=0.99",
        "quality.min_code_score=0.99",
        "language.min_score=0",
    )
    run(
        [write_rows(root / "new.jsonl", rows)], later, *settings, "output.dropped_text=true", skip=(), against=[earlier]
    )
    shutil.rmtree(f"{earlier}.work")
    work = shutil.move(f"{later}.work", root / "scratch")
    write_report(later)
    return SimpleNamespace(earlier=earlier, later=later, work=work)


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A folder of each other kind, with its page."""
    folders = {name: tmp_path_factory.mktemp(name) for name in ("ablation", "mix_sweep", "scaling_sweep", "training")}
    for name, folder in folders.items():
        if name == "training":
            made_up_runs.write_training_run(folder)
        else:
            save_summary(getattr(made_up_runs, name)(), folder)
        write_report(folder)
    return folders
