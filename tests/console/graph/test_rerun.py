import re

from console.graph.rerun import rerun_picture
from console.graph.tree import build_tree
from tests.support.cases import Scene


def test_a_folded_group_says_how_many_of_its_steps_run_again():
    workflow = Scene("healthy-run-compressed-fan-out.v4.1.2").case().workflow
    items = [node.id for node in workflow.nodes.values() if node.type == "Pod" and node.name.endswith(")")]
    svg = rerun_picture(build_tree(workflow), items[:20]).svg
    assert re.findall(r">([\d ]*again)<", svg) == ["20 again", *["again"] * 5]
    assert " id=" not in svg
