from tests.support.cases import Scene

STUCK = "daemons-fill-parallelism.v4.1.2"


def test_it_raises_the_limit_by_just_enough():
    assert Scene(STUCK).remedy().writes[0].body["spec"] == {"parallelism": 3}


def test_a_free_slot_is_no_deadlock():
    scene = Scene(STUCK)
    scene.spec["parallelism"] = 3

    assert scene.finding().kind != "inner-parallelism-deadlock"


def test_a_slot_that_an_ordinary_pod_takes_will_come_free():
    scene = Scene(STUCK)
    del scene.node("broker")["daemoned"]

    assert scene.diagnosis().matches == ()


def test_a_limit_in_a_template_gets_only_advice():
    scene = Scene(STUCK)
    scene.template(scene.name)["parallelism"] = scene.spec.pop("parallelism")

    assert [plan.name for plan in scene.finding().remedies] == ["raise-at-source"]
