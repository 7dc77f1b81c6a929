from console.graph.waiting import MOST_LOCKS, wait_graphs
from reconciler.argo import LockReport


def lock(name, holders, waiters, is_deadlocked=False):
    holders, waiters = ([f"ns/{each}" for each in runs] for runs in (holders, waiters))
    return LockReport(f"ns/Mutex/{name}", f"mutex {name}", "ns", 1, holders, waiters, [], 0, False, is_deadlocked)


def test_a_long_queue_is_counted():
    (graph,) = wait_graphs([lock("a", ["holder"], range(1000))])
    assert sorted(box.title for box in graph.boxes) == ["0", "1", "2", "997 more", "a", "holder"]


def test_a_cycle_is_drawn_whole_from_the_back_of_long_queues():
    (graph,) = wait_graphs([lock("a", "x", [*range(500), "y"], True), lock("b", "y", [*range(500), "x"], True)])
    assert {box.title for box in graph.boxes if box.is_troubled} == {"a", "b", "x", "y"}
    assert sum("CYCLE" in box.caption for box in graph.boxes) == 1
    assert sum(is_troubled for _, is_troubled in graph.edges) == 4


def test_steps_that_queue_behind_their_own_run_are_no_cycle():
    (graph,) = wait_graphs([lock("a", "x", "x")])
    assert not any(box.is_troubled or "CYCLE" in box.caption for box in graph.boxes)


def test_unrelated_locks_are_drawn_apart_and_not_without_end():
    assert len(wait_graphs([lock(number, [f"run-{number}"], []) for number in range(100)])) == MOST_LOCKS
