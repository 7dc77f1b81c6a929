import pytest

from reconciler.argo import STOCK_NAME, keys
from tests.support.cases import Scene

SECURE = {"workflowRestrictions": "templateReferencing: Secure\n"}


def bare(**settings):
    return Scene("secure-template-edited.v4.1.2", **settings).without("ConfigMap")


def controller(scene):
    case = scene.case()
    return case.fleet.controller_of(case.workflow)


@pytest.mark.parametrize("name", [STOCK_NAME, f"argo-workflows-{STOCK_NAME}", f"prod-argo-workflows-{STOCK_NAME}"])
@pytest.mark.parametrize("place", [{}, {"namespace": "argo"}])
@pytest.mark.parametrize("data", [SECURE, {"config": "workflowRestrictions:\n  templateReferencing: Secure\n"}])
def test_it_reads_either_layout_under_stock_and_helm_names(name, place, data):
    assert controller(bare().add("ConfigMap", name, place, data=data)).is_secure


@pytest.mark.parametrize(
    ("name", "place", "data"),
    [
        pytest.param("settings", {}, SECURE, id="another name"),
        pytest.param(STOCK_NAME, {"namespace": "other"}, SECURE, id="another namespace"),
        pytest.param(STOCK_NAME, {}, SECURE | {"instanceID": "east"}, id="another instance"),
        pytest.param(STOCK_NAME, {}, {"config": "a: ["}, id="bad YAML"),
        pytest.param(STOCK_NAME, {}, {"config": "a: &a 1\nb: [" + "*a, " * 31 + "]"}, id="too many aliases"),
    ],
)
def test_it_knows_no_settings_from(name, place, data):
    assert controller(bare().add("ConfigMap", name, place, data=data)) is None


def test_it_prefers_the_workflows_own_namespace():
    scene = bare().add("ConfigMap", STOCK_NAME, {"namespace": "argo"}, data=SECURE).add("ConfigMap", STOCK_NAME)

    assert not controller(scene).is_secure


def test_it_does_not_choose_between_two_that_disagree():
    assert controller(bare().add("ConfigMap", STOCK_NAME, data=SECURE).add("ConfigMap", f"old-{STOCK_NAME}")) is None


def test_it_reads_only_the_one_that_a_setting_names():
    scene = bare(controller_configmap=("ops", "settings")).add("ConfigMap", STOCK_NAME)
    assert controller(scene) is None

    assert controller(scene.add("ConfigMap", "settings", {"namespace": "ops"}, data=SECURE)).is_secure


@pytest.mark.parametrize(
    ("written", "instance"), [("east", "east"), ('"east"', "east"), ("east\n", "east"), ("7", "7")]
)
def test_it_matches_the_instance_id(written, instance):
    scene = bare().add("ConfigMap", STOCK_NAME, data=SECURE | {"instanceID": written})
    scene.workflow["metadata"]["labels"][keys.INSTANCE] = instance

    assert controller(scene).is_secure
