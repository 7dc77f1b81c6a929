from tests.support.cases import Scene


def stalled():
    """A task is ready, and reads nothing that is missing."""
    scene = Scene("task-reads-output-of-skipped-loop.v4.1.2")
    del scene.spec["templates"][0]["dag"]["tasks"][-1]["arguments"]
    return scene


def test_it_says_what_could_start_and_what_was_ruled_out():
    lines = [each.text for each in stalled().finding().evidence]

    assert '"summarise" could start, but has not.' in lines
    assert "Ruled out: a step that has yet to report." in lines
    assert any(line.startswith("Not ruled out: a controller") for line in lines)


def test_what_was_not_seen_is_not_ruled_out():
    finding = stalled().unseen("Pod").finding()

    assert finding.certainty == "likely"
    assert not any("Ruled out: a pod" in each.text for each in finding.evidence)


def test_it_waits_for_the_controllers_resync():
    assert stalled().diagnosis(minutes=15).matches == ()


def test_offloaded_nodes_may_hide_a_reason_to_wait():
    assert stalled().offloaded().diagnosis().matches == ()


def test_the_advice_names_the_controller_beside_the_run_although_its_instance_differs():
    scene = stalled().without("ConfigMap")
    assert "kubectl -n argo logs" in " ".join(scene.remedy("read-log").effects)

    scene.add("ConfigMap", "workflow-controller-configmap", data={"instanceID": "other"})
    assert f"kubectl -n {scene.namespace} logs" in " ".join(scene.remedy("read-log").effects)
