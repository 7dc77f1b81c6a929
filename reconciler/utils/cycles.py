"""Cycles in a directed graph, found in linear time and without recursion."""

from collections.abc import Collection, Iterator, Mapping

Graph = Mapping[str, Collection[str]]  # every vertex is a key


def cycles_in(graph: Graph) -> list[frozenset[str]]:
    """The strongly connected sets that hold a cycle, by Kosaraju's two passes."""
    backwards: dict[str, list[str]] = {vertex: [] for vertex in graph}
    for vertex, targets in graph.items():
        for target in targets:
            backwards[target].append(vertex)
    seen: set[str] = set()
    order = [member for vertex in graph for member in _post_order(graph, vertex, seen)]
    seen.clear()
    groups = [frozenset(_post_order(backwards, vertex, seen)) for vertex in reversed(order)]
    return sorted(
        (group for group in groups if len(group) > 1 or any(member in graph[member] for member in group)), key=min
    )


def _post_order(graph: Graph, start: str, seen: set[str]) -> Iterator[str]:
    path = [] if start in seen else [(start, iter(graph[start]))]
    seen.add(start)
    while path:
        target = next((successor for successor in path[-1][1] if successor not in seen), None)
        if target is None:
            yield path.pop()[0]
        else:
            seen.add(target)
            path.append((target, iter(graph[target])))
