"""Joining documents that share a band into connected components.

While the edges are too many for one task, each round merges every node into its neighbour of least random order, which
about halves the nodes whatever the graph's shape (Łącki, Mirrokni and Włodarczyk, arXiv:1807.10727).
"""

from dataclasses import dataclass

import numpy as np

from curation.dedup.groups import leaders, make_rows
from curation.hashing import scramble

NO_BLOCK = 2**32 - 1

BAND = np.dtype([("key", "<u8"), ("block", "<u4"), ("row", "<u4")])
LINK = np.dtype([("block", "<u4"), ("row", "<u4"), ("node", "<u8")])
"""An answer: what was asked about at `row` belongs with `node`."""
PROPOSAL = np.dtype([("key", "<u8"), ("order", "<u8"), ("node", "<u8"), ("block", "<u4"), ("row", "<u4")])
EDGE = np.dtype([("key", "<u8"), ("node", "<u8")])


def band_rows(bands: np.ndarray, rows: np.ndarray, block: int) -> np.ndarray:
    """`rows` are the documents' places in their block."""
    documents, numbers = np.nonzero(bands)
    return make_rows(BAND, len(documents), key=bands[documents, numbers], block=block, row=rows[documents])


def ask_bands(rows: np.ndarray) -> np.ndarray:
    return rows[np.unique(rows["key"], return_index=True)[1]]


def link_bands(rows: np.ndarray) -> np.ndarray:
    """Link each document to the first that shares a band with it: n - 1 edges for n documents, not n squared."""
    first = leaders(rows, ("block", "row"))
    return np.unique(_links(rows, _nodes(rows["block"], rows["row"])[first])[first != np.arange(len(rows))])


@dataclass(frozen=True)
class Graph:
    """One block's share of the graph. A node is named after one of the documents that were merged into it."""

    labels: np.ndarray
    """The node that each document is in."""
    edges: np.ndarray

    @classmethod
    def from_links(cls, documents: int, block: int, links: np.ndarray) -> "Graph":
        labels = _nodes(np.full(documents, block), np.arange(documents))
        return cls(labels, _edges(labels[links["row"]], links["node"]))

    def propose_merges(self, block: int, round: int) -> np.ndarray:
        nodes, ends, other_ends = self._all_nodes(), self.edges["key"], self.edges["node"]
        keys, neighbours = np.concatenate([nodes, ends, other_ends]), np.concatenate([nodes, other_ends, ends])
        order = scramble(scramble(neighbours) + np.uint64(round))
        rows = np.searchsorted(nodes, keys)
        proposals = make_rows(PROPOSAL, len(keys), key=keys, order=order, node=neighbours, block=block, row=rows)
        return proposals[leaders(proposals, ("order",)) == np.arange(len(keys))]

    def ask_components(self, block: int) -> np.ndarray:
        """Proposals that each node stay as it is, which lose to those of `find_components`."""
        nodes = self._all_nodes()
        return make_rows(PROPOSAL, len(nodes), key=nodes, order=1, node=nodes, block=block, row=np.arange(len(nodes)))

    def merge(self, links: np.ndarray) -> "Graph":
        nodes = self._all_nodes()
        targets = nodes.copy()
        targets[links["row"]] = links["node"]
        labels, ends, other_ends = (
            targets[np.searchsorted(nodes, old)] for old in (self.labels, self.edges["key"], self.edges["node"])
        )
        return Graph(labels, _edges(ends, other_ends))

    def cluster_keys(self) -> np.ndarray:
        """Once no edges are left, a 128-bit key for each document's cluster."""
        return np.stack([scramble(self.labels), np.ones_like(self.labels)], axis=1)

    def _all_nodes(self) -> np.ndarray:
        return np.unique(np.concatenate([self.labels, self.edges["key"], self.edges["node"]]))


def choose_merges(proposals: np.ndarray) -> np.ndarray:
    links = _links(proposals, proposals["node"][leaders(proposals, ("order",))])
    return links[(links["node"] != proposals["key"]) & (links["block"] != NO_BLOCK)]


def find_components(edges: np.ndarray) -> np.ndarray:
    """From all the edges that are left, the proposals that merge each component into one node."""
    if not len(edges):
        return np.zeros(0, PROPOSAL)
    from scipy.sparse import coo_array, csgraph

    nodes, ends = np.unique(np.concatenate([edges["key"], edges["node"]]), return_inverse=True)
    matrix = coo_array((np.ones(len(edges), bool), tuple(ends.reshape(2, -1))), shape=(len(nodes), len(nodes)))
    _, components = csgraph.connected_components(matrix, directed=False)
    firsts = np.unique(components, return_index=True)[1]
    return make_rows(PROPOSAL, len(nodes), key=nodes, node=nodes[firsts[components]], block=NO_BLOCK)


def _nodes(blocks: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return blocks.astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64)


def _links(questions: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return make_rows(LINK, len(nodes), block=questions["block"], row=questions["row"], node=nodes)


def _edges(ends: np.ndarray, other_ends: np.ndarray) -> np.ndarray:
    edges = make_rows(EDGE, len(ends), key=np.minimum(ends, other_ends), node=np.maximum(ends, other_ends))
    return np.unique(edges[ends != other_ends])
