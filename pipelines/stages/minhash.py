import functools
from typing import TYPE_CHECKING

import numpy as np

from curation.dedup import MinHashSettings, clusters
from curation.dedup.clusters import BAND, EDGE, LINK, PROPOSAL, Graph
from curation.dedup.keys import join_keys
from curation.document import Document
from pipelines.engine import Batch
from pipelines.stages.keep_one import KeepOne

if TYPE_CHECKING:
    from pipelines.engine.flow import Flow


class MinHash(KeepOne):
    """Joins the documents that share a band into clusters, and keeps one of each."""

    settings: MinHashSettings
    reason, title = "near_duplicate", "Join clusters"

    def link(self, flow: "Flow") -> None:
        """Leave each block its share of the graph, as `graph-0`."""
        flow.shuffle(_ask_bands, clusters.link_bands, _start_graph, BAND, LINK, flow.rows * self.settings.bands)

    def exchange(self, flow: "Flow") -> None:
        self.link(flow)
        merge = functools.partial(
            flow.shuffle, decide=clusters.choose_merges, key_type=PROPOSAL, answer_type=LINK, count=2 * flow.rows
        )
        round, title = 0, "Match documents"
        while (
            flow.total(title, functools.partial(_count_edges, round)).get("edges", 0)
            > self.settings.max_edges_in_memory
        ):
            receive = functools.partial(_merge, round, f"graph-{round + 1}")
            merge(functools.partial(_propose_merges, round), receive=receive, with_rows=False)
            round, title = round + 1, "Thin the matches"
        merge(
            lambda batch: _graph(round, batch).ask_components(batch.block.index),
            receive=functools.partial(_merge, round, "components"),
            with_rows=False,
            gather=(lambda batch: _graph(round, batch).edges, EDGE, clusters.find_components),
        )
        super().exchange(flow)

    def key_of(self, batch: Batch, keys: np.ndarray) -> np.ndarray:
        return Graph(**batch.load("components")).cluster_keys()[np.array(batch.numbers, int)]

    def describe(self, document: Document) -> str:
        return f"it stands for {copies:,.0f} copies" if (copies := document.values.get("copies", 1)) > 1 else ""


def _ask_bands(batch: Batch) -> np.ndarray:
    bands = join_keys([document.keys for document in batch.rows])["bands"]
    rows = clusters.band_rows(bands, np.array(batch.numbers, int), batch.block.index)
    batch.save("bands", links=clusters.link_bands(rows))
    return clusters.ask_bands(rows)


def _start_graph(batch: Batch, links: np.ndarray) -> None:
    links = np.concatenate([links, batch.load("bands")["links"]])
    batch.save("graph-0", **vars(Graph.from_links(batch.block.rows, batch.block.index, links)))


def _graph(round: int, batch: Batch) -> Graph:
    return Graph(**batch.load(f"graph-{round}"))


def _count_edges(round: int, batch: Batch) -> dict[str, int]:
    return {"edges": len(_graph(round, batch).edges)}


def _propose_merges(round: int, batch: Batch) -> np.ndarray:
    return _graph(round, batch).propose_merges(batch.block.index, round)


def _merge(round: int, name: str, batch: Batch, links: np.ndarray) -> None:
    batch.save(name, **vars(_graph(round, batch).merge(links)))
