from hypothesis import given
from hypothesis import strategies as st

from placement.engine import affinity_graph as module
from placement.engine.affinity_graph import AffinityGraph

NAME = st.sampled_from("abcdef")


def reach(graph, start):
    found = {start}
    while more := {peer for name in found for peer in graph.get(name, ())} - found:
        found |= more
    return found


@given(st.lists(st.tuples(NAME, st.sets(NAME, max_size=3), NAME), max_size=15))
def test_cycles_are_right_whatever_was_edited_and_asked_before(history):
    ties, graph = AffinityGraph(), {}
    for name, peers, asked in history:
        ties.set_peers(name, peers)
        graph[name] = peers
        cycle = ties.cycle_of(asked)
        assert sorted(cycle) == sorted(other for other in reach(graph, asked) if asked in reach(graph, other))
        assert cycle[0] == min(cycle)
        assert all(graph[member] & set(cycle[:seat]) for seat, member in enumerate(cycle) if seat)


def test_an_edit_searches_only_what_it_leads_to(monkeypatch):
    searched, search, ties = [], module._finishing_order, AffinityGraph()

    def counted(*given, **more):
        searched.extend(found := list(search(*given, **more)))
        return found

    monkeypatch.setattr(module, "_finishing_order", counted)
    for number in range(200):
        ties.set_peers(f"p{number}", [f"p{number ^ 1}"])
        ties.cycle_of(f"p{number}")
    assert len(searched) == 200
