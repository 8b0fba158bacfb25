import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from curation.dedup import clusters
from curation.dedup.clusters import Graph
from curation.dedup.groups import make_rows


def components(nodes, edges, blocks, budget):
    """Play the rounds as the pipeline does. Node n is row n // blocks of block n % blocks."""
    ends = np.array(edges, np.uint64).reshape(-1, 2)
    names = (ends[:, 1] % blocks) << np.uint64(32) | ends[:, 1] // blocks
    links = make_rows(clusters.LINK, len(ends), block=ends[:, 0] % blocks, row=ends[:, 0] // blocks, node=names)
    graphs = [Graph.from_links(len(range(b, nodes, blocks)), b, links[links["block"] == b]) for b in range(blocks)]

    def merged(proposals):
        answers = clusters.choose_merges(np.concatenate(proposals))
        return [graph.merge(answers[answers["block"] == block]) for block, graph in enumerate(graphs)]

    rounds = 0
    while sum(len(graph.edges) for graph in graphs) > budget:
        graphs = merged([graph.propose_merges(block, rounds) for block, graph in enumerate(graphs)])
        rounds += 1
    found = clusters.find_components(np.concatenate([graph.edges for graph in graphs]))
    graphs = merged([found, *(graph.ask_components(block) for block, graph in enumerate(graphs))])
    return [int(graphs[node % blocks].labels[node // blocks]) for node in range(nodes)], rounds


def partition(labels):
    first = {}
    return [first.setdefault(label, node) for node, label in enumerate(labels)]


@given(st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=45), st.integers(1, 5), st.integers(0, 50))
def test_components_equal_scipy_whatever_the_budget(edges, blocks, budget):
    matrix = coo_array((np.ones(len(edges)), np.array(edges, int).reshape(-1, 2).T), shape=(40, 40))
    expected = csgraph.connected_components(matrix, directed=False)[1]
    assert partition(components(40, edges, blocks, budget)[0]) == partition(expected)


@pytest.mark.parametrize("neighbour", [lambda node: node - 1, lambda node: 0], ids=["chain", "star"])
def test_rounds_grow_with_the_logarithm_of_a_component(neighbour):
    labels, rounds = components(20_000, [(node, neighbour(node)) for node in range(1, 20_000)], blocks=7, budget=4)
    assert len(set(labels)) == 1
    assert 1 <= rounds <= 20


def test_a_band_that_a_whole_block_shares_is_asked_about_once_and_linked_in_linear_size():
    rows = clusters.band_rows(np.full((50_000, 2), [7, 9], np.uint64), np.arange(50_000), block=3)
    assert len(clusters.ask_bands(rows)) == 2
    assert len(clusters.link_bands(rows)) == 49_999
