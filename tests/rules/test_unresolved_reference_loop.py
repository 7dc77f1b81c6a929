import pytest

from tests.support.cases import Scene

IN_DAG, IN_STEPS = "task-reads-output-of-skipped-loop.v4.1.2", "step-reads-output-of-skipped-loop.v4.1.2"


@pytest.mark.parametrize(("recording", "way_out"), [(IN_DAG, "terminate-run"), (IN_STEPS, "fail-group")])
def test_it_names_the_reference_and_the_way_out_that_works(recording, way_out):
    finding = Scene(recording).finding()

    assert "scan.outputs.parameters.findings" in finding.summary
    assert finding.certainty == "confirmed"
    assert [plan.name for plan in finding.remedies] == ["fix-reference", way_out]


def test_a_producer_that_has_just_ended_does_not_match():
    assert Scene(IN_DAG).diagnosis(minutes=3).matches == ()


def test_an_output_that_exists_is_not_blamed():
    scene = Scene(IN_DAG)
    scene.node("scan(0:web)")["outputs"] = {"parameters": [{"name": "findings", "value": "0"}]}

    assert scene.finding().kind == "unexplained-stall"


def test_an_output_with_a_default_is_not_blamed():
    scene = Scene(IN_DAG)
    scene.template("scan")["outputs"]["parameters"][0]["valueFrom"]["default"] = ""

    assert scene.finding().kind == "unexplained-stall"
