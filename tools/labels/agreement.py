"""How far our labels agree with people's, on the documents that were drawn at random and have both."""

from pathlib import Path

import numpy as np
from sklearn.metrics import cohen_kappa_score

from classifiers.fitting.evaluation import estimate, markdown_table, roc_area, spearman
from tools.labels.pool import read_pool
from tools.labels.sheets import read_labels

_REJECTS = {
    "hplt2_human": lambda row: row["unnatural"],
    "dclm_human": lambda row: not row["label"],
    "japanese_good_bad": lambda row: row["label"] == "bad",
}


def describe_agreement(data: Path) -> str:
    """We reject junk, and adverts that score 0. Our ranking puts junk first, then goes by score, adverts first."""
    labels, lines = read_labels(), []
    for source in (*_REJECTS, "jql_human_edu"):
        found = [(labels.get(entry.sha256), entry.columns) for entry in read_pool(data, [source])]
        pairs = [(label, row) for label, row in found if label and label.draw == "random"]
        if source in _REJECTS:
            theirs = np.array([_REJECTS[source](row) for _, row in pairs], bool)
            worth = np.array(
                [label.score - ("a" in label.flags) / 2 if label.kind == "ok" else -1 for label, _ in pairs]
            )
            ours = worth < 0
            result = f"same verdict {(ours == theirs).mean():.0%}, kappa {cohen_kappa_score(ours, theirs):.2f}"
            result += f", ROC area {roc_area(theirs, -worth):.2f}; we reject {ours[theirs].mean():.0%} of what they do"
            result += f" and {ours[~theirs].mean():.0%} of the rest"
        else:
            scores = np.array([(row["score"], label.score) for label, row in pairs])
            result = f"Spearman {estimate(spearman, *scores.T)}"
        lines.append((source, str(len(pairs)), result))
    return markdown_table(("People's labels", "Documents", "Agreement"), lines)
