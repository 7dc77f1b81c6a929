"""Placing boxes of any size: in layers from left to right, or in a grid. Results are cached by shape."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from statistics import fmean

from fast_sugiyama import from_edges

Size = tuple[int, int]
Point = tuple[int, int]
Edge = tuple[int, int]

LAYER_GAP = 36
ROW_GAP = 14
GRID_GAP = 6
_MOST_BENDS = 3000  # beyond this, edges take the direct way: routing them costs more than it clears up
_TANGLED = 50  # edges


@dataclass(frozen=True)
class Layout:
    size: Size
    corners: tuple[Point, ...]  # top left, in the order of the boxes
    routes: tuple[tuple[Point, ...], ...] = ()  # in the order of the edges: pairs of points, joined by curves


def grid(sizes: tuple[Size, ...]) -> Layout:
    area = sum((width + GRID_GAP) * (height + GRID_GAP) for width, height in sizes)
    widest = max(width for width, _ in sizes)
    limit = widest if len(sizes) <= 6 else max(widest, math.sqrt(area * 1.8))
    corners = []
    x = 0
    y = 0
    row_height = 0
    right = 0
    for width, height in sizes:
        if x + width > limit:
            x = 0
            y += row_height + GRID_GAP
            row_height = 0
        corners.append((x, y))
        right = max(right, x + width)
        row_height = max(row_height, height)
        x += width + GRID_GAP
    return Layout((right, y + row_height), tuple(corners))


def without_shortcuts(edges: tuple[Edge, ...]) -> tuple[Edge, ...]:
    """Of a tangle, only the edges that no other path implies. They come sorted, and each leads to a higher index."""
    if len(edges) <= _TANGLED:
        return edges
    reached: defaultdict[int, int] = defaultdict(int)  # from each vertex, a bit for every one that lies after it
    kept = []
    for source, target in sorted(edges, key=lambda edge: -edge[0]):
        if not reached[source] >> target & 1:
            kept.append((source, target))
            reached[source] |= reached[target] | 1 << target
    return tuple(sorted(kept))


@lru_cache(maxsize=1024)
def layered(sizes: tuple[Size, ...], edges: tuple[Edge, ...]) -> Layout:
    """Edges run from a lower index to a higher one, so there is no cycle."""
    layers, links = _layers(len(sizes), edges)
    before = defaultdict(list)
    after = defaultdict(list)
    for source, target in links:
        before[target].append(source)
        after[source].append(target)

    def size(vertex: int) -> Size:
        return sizes[vertex] if vertex < len(sizes) else (0, 0)  # the rest are points on long edges

    middles: dict[int, float] = {}
    spans: dict[int, tuple[int, int]] = {}
    widths = [max(size(vertex)[0] for vertex in layer) for layer in layers]
    x = 0
    for layer, width, next_width in zip(layers, widths, [*widths[1:], 0], strict=True):
        wishes = [
            fmean(middles[neighbor] for neighbor in before[vertex]) if before[vertex] else None for vertex in layer
        ]
        middles.update(zip(layer, _stack([size(vertex)[1] for vertex in layer], wishes), strict=True))
        spans.update(dict.fromkeys(layer, (x, x + width)))
        x += width + (LAYER_GAP if min(width, next_width) > LAYER_GAP else LAYER_GAP // 2)  # less room around a dot
    top = min(middle - size(vertex)[1] / 2 for vertex, middle in middles.items())
    heights = {vertex: round(middle - top) for vertex, middle in middles.items()}

    routes = {}
    for source, following in links:
        if source < len(sizes):
            points = [(spans[source][0] + sizes[source][0], heights[source]), (spans[source][1], heights[source])]
            while following >= len(sizes):
                points += [(edge, heights[following]) for edge in spans[following]]
                following = after[following][0]
            routes[source, following] = (*points, *[(spans[following][0], heights[following])] * 2)
    corners = tuple((spans[index][0], heights[index] - height // 2) for index, (_, height) in enumerate(sizes))
    bottom = max(height + math.ceil(size(vertex)[1] / 2) for vertex, height in heights.items())
    return Layout((x - LAYER_GAP // 2, bottom), corners, tuple(routes[edge] for edge in edges))


def _layers(count: int, edges: tuple[Edge, ...]) -> tuple[list[list[int]], list[Edge]]:
    """The vertices of each layer in an order with few crossings, and the edges, cut at each layer that they pass."""
    # One source ahead of all, dropped afterwards, makes a single component out of any graph.
    targets = {target for _, target in edges}
    joined = [*edges, *((count, vertex) for vertex in range(count) if vertex not in targets)]
    routed = _bends(count, edges) <= _MOST_BENDS
    # The library's own defaults take many seconds on a tangled DAG.
    found = from_edges(joined, vertex_spacing=1, dummy_vertices=routed, ranking_type="up", transpose=False)
    positions, _, _, cut = found[0]
    layers = defaultdict(list)
    for vertex, (_, y) in sorted(positions, key=lambda position: position[1][0]):
        if vertex != count:
            layers[y].append(int(vertex))
    ordered = [layers[y] for y in sorted(layers, reverse=True)]
    # It may mirror the picture; keep the spec's order where it can be kept.
    if sum(layer[0] > layer[-1] for layer in ordered) > sum(layer[0] < layer[-1] for layer in ordered):
        ordered = [layer[::-1] for layer in ordered]
    links = [(int(source), int(target)) for source, target in (cut if routed and cut else joined) if source != count]
    return ordered, links


def _bends(count: int, edges: tuple[Edge, ...]) -> int:
    """Count the layers that each edge passes, which is what routing costs."""
    depths = [0] * count
    for source, target in sorted(edges):
        depths[target] = max(depths[target], depths[source] + 1)
    return sum(depths[target] - depths[source] for source, target in edges)


def _stack(heights: list[int], wishes: list[float | None]) -> list[float]:
    """Middles in this order, without overlap, and as near to the wished ones as can be."""
    *tops, total = accumulate((height + ROW_GAP for height in heights), initial=0)
    offsets = [top + height / 2 for top, height in zip(tops, heights, strict=True)]
    blocks: list[tuple[float, int]] = []  # runs of boxes that touch: the sum of their wished shifts, and their number
    for offset, wish in zip(offsets, wishes, strict=True):
        shift = -total / 2 if wish is None else wish - offset
        number = 1
        while blocks and blocks[-1][0] / blocks[-1][1] > shift / number:
            earlier = blocks.pop()
            shift += earlier[0]
            number += earlier[1]
        blocks.append((shift, number))
    shifts = [shift / number for shift, number in blocks for _ in range(number)]
    return [offset + shift for offset, shift in zip(offsets, shifts, strict=True)]
