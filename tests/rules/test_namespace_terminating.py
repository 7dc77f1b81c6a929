import pytest

from tests.support.cases import Scene

HELD = "deleted-and-gc-pod-failed.v4.1.2"


def terminating(recording):
    scene = Scene(recording)
    return scene.add("Namespace", scene.namespace, {"namespace": "", "deletionTimestamp": scene.time()})


def test_it_is_the_only_finding_and_offers_nothing_that_creates_an_object():
    finding = terminating(HELD).finding()
    assert (finding.kind, finding.is_shared) == ("namespace-terminating", True)
    assert [(plan.name, plan.safety) for plan in finding.remedies] == [("release", "confirm")]
    assert "cluster-wide rights" in " ".join(finding.remedies[0].effects)


def test_it_names_each_finalizer_that_it_removes():
    scene = terminating(HELD)
    scene.workflow["metadata"]["finalizers"].append("example.test/audit")
    plan = scene.remedy()
    tested = [step["value"] for step in plan.writes[0].body if step["op"] == "test"][1:]
    assert tested == ["example.test/audit", "workflows.argoproj.io/artifact-gc"]
    assert all(any(name in cost for cost in plan.costs) for name in tested)


@pytest.mark.parametrize(
    "recording", ["healthy-gc-pod-working.v4.1.2", "healthy-finalizer-waiting-for-deletion.v4.1.2"]
)
def test_it_leaves_a_run_that_is_being_collected_or_is_not_yet_deleted(recording):
    assert terminating(recording).diagnosis(minutes=6).stuck == ()


def test_it_blames_the_finalizer_while_the_namespace_is_active():
    scene = Scene(HELD)
    assert scene.add("Namespace", scene.namespace, {"namespace": ""}).finding().kind == "artifact-gc-finalizer"
