"""Groups of our own, which keep a frame small enough to lay out and to read."""

from collections import defaultdict

from console.graph.items import Item, Shape

SIDE_BY_SIDE = 8  # more tasks than this, between the same neighbours, become a fan
LARGEST_FRAME = 300


def group_members(frame: Item) -> None:
    if len(frame.members) > SIDE_BY_SIDE:
        _gather(frame, _fans(frame))
    while len(frame.members) > LARGEST_FRAME:
        _gather(frame, _parts(frame))


def in_running_order(frame: Item) -> list[Item]:
    """Its members, each after those that lead to it. On a cycle, the first that is left goes next."""
    rank = {member: index for index, member in enumerate(frame.members)}
    after: defaultdict[Item, list[Item]] = defaultdict(list)
    waiting = dict.fromkeys(frame.members, 0)
    for source, target in sorted(frame.edges, key=lambda edge: -rank[edge[1]]):
        after[source].append(target)
        waiting[target] += 1
    ready = [member for member in reversed(frame.members) if not waiting[member]]
    ordered: dict[Item, None] = {}
    leftovers = iter(frame.members)
    while len(ordered) < len(frame.members):
        member = ready.pop() if ready else next(leftovers)
        if member not in ordered:
            ordered[member] = None
            for target in after[member]:
                waiting[target] -= 1
                if not waiting[target]:
                    ready.append(target)
    return list(ordered)


def _fans(frame: Item) -> list[Item]:
    before = frame.predecessors()
    after: defaultdict[Item, set[Item]] = defaultdict(set)
    for source, target in frame.edges:
        after[source].add(target)
    alike = defaultdict(list)
    for member in frame.members:
        alike[frozenset(before[member]), frozenset(after[member])].append(member)
    return [
        Item(f"fan:{members[0].id}", _shared_label(members), Shape.FAN, members=members)
        for members in alike.values()
        if len(members) > SIDE_BY_SIDE
    ]


def _parts(frame: Item) -> list[Item]:
    ordered = in_running_order(frame)
    length = LARGEST_FRAME // 3
    slices = (ordered[start : start + length] for start in range(0, len(ordered), length))
    return [Item(f"part:{part[0].id}", f"{part[0].label} …", Shape.FRAME, members=part) for part in slices]


def _shared_label(members: list[Item]) -> str:
    stems = {member.label.rstrip("0123456789").rstrip("-_") for member in members}
    return (stems.pop() if len(stems) == 1 else "") or "in parallel"


def _gather(frame: Item, groups: list[Item]) -> None:
    """Move members into these groups, and their edges with them."""
    if not groups:
        return
    for group in groups:
        group.parent = frame
        for member in group.members:
            member.parent = group
    moved = {member: group for group in groups for member in group.members}
    edges = frame.edges
    frame.edges = set()
    for source, target in edges:
        start, end = moved.get(source, source), moved.get(target, target)
        if start is end:
            start.edges.add((source, target))
        else:
            frame.edges.add((start, end))
    frame.members = list(dict.fromkeys(moved.get(member, member) for member in frame.members))
