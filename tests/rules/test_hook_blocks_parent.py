from tests.support.cases import Scene

STUCK = "step-exit-hook-expression-fails.v3.5.10"


def test_it_quotes_the_expression_which_may_also_be_false():
    finding = Scene(STUCK).finding()

    assert any("alert_level" in each.text for each in finding.evidence)
    assert finding.certainty == "likely"


def test_a_hook_that_is_about_to_start_does_not_match():
    assert Scene(STUCK).diagnosis(minutes=3).matches == ()


def test_a_hook_that_runs_does_not_match():
    assert Scene(STUCK).add_running_step("import.onExit").diagnosis().matches == ()


def test_a_hook_that_has_ended_is_not_blamed():
    scene = Scene(STUCK)
    scene.add_node("import.onExit", "Pod", "Succeeded", name=scene.node("import")["name"] + ".onExit")

    assert scene.finding().kind == "parent-not-closed"
