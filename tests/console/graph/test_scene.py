from itertools import combinations, pairwise

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.graph import grouping, layout, scene
from console.graph.drawing import draw
from console.graph.scene import Folds, compose
from console.graph.tree import build_tree
from reconciler.argo import Workflow
from tests.support import recordings
from tests.support.shapes import dag, fan_out, node_id


def tree_of(document):
    return build_tree(Workflow.parse(msgspec.json.encode(document)))


def recorded(name):
    return next(each for each in recordings.load(name) if each["kind"] == "Workflow")


def unfolded(tree):
    return compose(tree, (), Folds(opened=frozenset(tree.items)))


def labels(drawn):
    return [box.item.label for box in drawn.boxes]


def links(drawn):
    return {(line.source.label, line.target.label) for line in drawn.lines}


def assert_sound(drawn):
    """Two boxes either do not touch, or one is drawn inside the item that holds it."""
    for outer, inner in combinations(drawn.boxes, 2):
        spans = [
            (outer.corner[axis], outer.corner[axis] + outer.size[axis], inner.corner[axis], inner.size[axis])
            for axis in (0, 1)
        ]
        if outer.item in inner.item.lineage():
            assert all(start < at and at + length < end for start, end, at, length in spans)
        else:
            assert any(at >= end or at + length <= start for start, end, at, length in spans)
    assert len({box.item.id for box in drawn.boxes}) == len(drawn.boxes)


@pytest.mark.parametrize("name", recordings.names())
def test_it_draws_every_node_of_a_recording_without_overlap(name):
    for document in (each for each in recordings.load(name) if each["kind"] == "Workflow"):
        workflow = Workflow.parse(msgspec.json.encode(document))
        tree = build_tree(workflow)
        assert_sound(compose(tree))
        assert_sound(everything := unfolded(tree))
        assert set(workflow.nodes) <= {box.item.id for box in everything.boxes}


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_it_loses_no_node_to_cycles_dangling_children_or_wrong_types(data):
    document = recorded("healthy-run-nested-steps.v4.1.2")
    nodes = document["status"]["nodes"]
    ids = st.sampled_from([*sorted(nodes), "no-such-node"])
    types = st.sampled_from(["Pod", "DAG", "Retry", "StepGroup", "TaskGroup", "Container", "", "Novel"])
    for key in data.draw(st.lists(st.sampled_from(sorted(nodes)), min_size=1, max_size=8)):
        nodes[key] |= {
            "children": data.draw(st.lists(ids, max_size=4)),
            "boundaryID": data.draw(ids),
            "type": data.draw(types),
        }
    drawn = unfolded(tree_of(document))
    assert_sound(drawn)
    assert set(nodes) <= {box.item.id for box in drawn.boxes}
    assert draw(drawn).svg


def test_it_draws_a_nested_template_inside_its_caller():
    drawn = compose(tree_of(recorded("healthy-run-template-ref-dag.v4.1.2")))
    assert links(drawn) == {("clone", "verify"), ("verify", "package")}
    assert {box.item.label for box in drawn.boxes if box.item.parent.label == "verify"} == {"lint", "unit"}


def test_it_draws_a_container_set_inside_its_pod():
    drawn = compose(tree_of(recorded("healthy-run-container-set.v4.1.2")))
    assert {("checkout", "styles"), ("scripts", "main"), ("build", "[1]")} <= links(drawn)


def test_it_links_the_exit_handler_to_the_root():
    document = recorded("healthy-run-nested-steps.v4.1.2")
    name = document["metadata"]["name"]
    assert (name, "onExit") in links(compose(tree_of(document)))


def test_it_folds_a_fan_out_and_keeps_failed_and_blocking_steps_in_sight():
    tree = tree_of(fan_out("wide", 500, {"shard-7": "Failed", "shard-400": "Running"}))
    drawn = compose(tree, [node_id("wide", "shard-400")])
    assert labels(drawn) == ["wide", "split", "shard", "shard-400", "shard-7", "join"]
    assert drawn.boxes[2].item.counts() == {"Succeeded": 498, "Failed": 1, "Running": 1}
    assert drawn.focus == node_id("wide", "shard-400")


def test_it_opens_a_fan_out_as_a_grid_in_order():
    drawn = unfolded(tree_of(fan_out("wide", 400)))
    fan, *cells = [box for box in drawn.boxes if box.item.label.startswith("shard")]
    assert [cell.item.label for cell in cells] == [f"shard-{index}" for index in range(400)]
    assert 1 < fan.size[0] / fan.size[1] < 3


def test_it_counts_the_cells_beyond_its_limit_and_draws_one_that_is_asked_for(monkeypatch):
    monkeypatch.setattr(scene, "MOST_CELLS", 20)
    tree = tree_of(fan_out("wide", 50))
    sought = tree.items[node_id("wide", "shard-45")]
    drawn = compose(tree, (), Folds(opened=frozenset([sought.id, sought.parent.id])))
    assert "shard-45" in labels(drawn)
    assert [box.hidden for box in drawn.boxes if box.hidden] == [29]


def test_it_cuts_a_frame_that_is_too_large_into_parts():
    tasks = [f"t{index}" for index in range(2 * grouping.LARGEST_FRAME)]
    tree = tree_of(dag("long", {**{one: [two] for one, two in pairwise(tasks)}, tasks[-1]: []}))
    assert labels(compose(tree)) == ["long", *(f"t{start} …" for start in range(0, 600, 100))]
    assert set(tasks) <= set(labels(unfolded(tree)))


def test_it_marks_the_path_to_the_first_failure_only():
    shape = {"a": ["b", "c"], "b": ["d"], "c": [], "d": []}
    drawn = compose(tree_of(dag("run", shape, {"d": "Failed"})))
    assert {box.item.label for box in drawn.boxes if box.is_on_path} == {"run", "a", "b", "d"}
    assert drawn.focus == node_id("run", "d")


def test_it_takes_an_attempt_that_was_retried_for_no_failure():
    assert tree_of(recorded("healthy-run-nested-steps.v4.1.2")).failures == []


def test_it_outlines_steps_to_come_and_holds_still_when_one_starts():
    tasks = [{"name": "a"}, {"name": "b", "depends": "a.Succeeded || a.Failed"}, {"name": "c", "dependencies": ["b"]}]
    before, after = dag("run", {"a": []}), dag("run", {"a": ["b"], "b": []}, {"b": "Running"})
    for document in (before, after):
        document["spec"]["templates"][0]["dag"]["tasks"] = tasks
    earlier, later = compose(tree_of(before)), compose(tree_of(after))
    assert [box.item.phase for box in earlier.boxes] == ["Running", "Succeeded", "Planned", "Planned"]
    assert links(earlier) == {("a", "b"), ("b", "c")}
    assert any("b: Running" in fragment for fragment in draw(later).changes_since(draw(earlier)))


def test_it_outlines_a_run_that_has_no_nodes_yet():
    document = recorded("healthy-run-nested-steps.v4.1.2") | {"status": {}}
    drawn = compose(tree_of(document))
    assert {"prepare", "billing", "send", "onExit"} <= set(labels(drawn))


def test_it_asks_for_a_whole_drawing_when_the_shape_changes():
    small, large = (draw(compose(tree_of(fan_out("wide", width)))) for width in (2, 3))
    assert large.changes_since(small) is None
    assert small.changes_since(small) == []


def test_it_draws_names_as_text():
    svg = draw(compose(tree_of(dag("run", {'<b x="1">': []})))).svg
    assert "<b" not in svg
    assert "&lt;b x=&quot;1&quot;&gt;" in svg


def test_a_tangle_is_drawn_without_the_edges_that_a_longer_path_implies():
    tasks = [f"task-{index}" for index in range(300)]
    drawn = unfolded(tree_of(dag("tangle", {task: tasks[index + 1 :] for index, task in enumerate(tasks)})))

    assert links(drawn) == set(pairwise(tasks))


def ordered_pairs(edges):
    after = {}
    for source, target in sorted(edges, reverse=True):
        after.setdefault(source, set()).update({target}, after.get(target, ()))
    return after


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from(list(combinations(range(20), 2))), min_size=51))
def test_leaving_out_shortcuts_keeps_what_runs_after_what(edges):
    kept = layout.without_shortcuts(tuple(sorted(edges)))

    assert ordered_pairs(kept) == ordered_pairs(edges)
    assert all(ordered_pairs(set(kept) - {edge}) != ordered_pairs(edges) for edge in kept)
