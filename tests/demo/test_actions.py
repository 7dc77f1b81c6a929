"""Actions on the demo, through the ordinary engine."""

from datetime import timedelta

import pytest

from reconciler.actions import requests
from reconciler.actions.choosing import Request
from reconciler.actions.runner import execute
from reconciler.actors import Actor, Door
from reconciler.argo import Kind
from reconciler.cluster import ForbiddenError, read_case
from reconciler.conf import Settings
from reconciler.demo import DemoCluster
from reconciler.demo.tape import OPENING, shipped_tapes
from reconciler.models import Action
from reconciler.plans.remedies import shutdown
from reconciler.policy.authority import NotAllowedError
from reconciler.rules import diagnose
from reconciler.targets.target import Target

pytestmark = pytest.mark.django_db

ACTOR = Actor("ana", Door.PAGE)
MIGRATION = ("payments", "schema-migration-5rj8v")
RECORDED = [
    pytest.param(tape, action, id=f"{tape.header.workflow}-{action}")
    for tape in shipped_tapes()
    for action in tape.actions_after(OPENING)
    if tape.header.zero_tick is None  # the stories test a cron's run, whose name and finding need a pass
]


@pytest.fixture
def target(clock):
    clock.run_at(10)
    return Target.register(DemoCluster(), Settings())


def run(target, workflow, action, image=""):
    request = Request(ACTOR, workflow, "", action, image if action == "correct-image" else "")
    queued = requests.submit(target, request, requests.preview(target, request).fingerprint)
    return execute(target, queued, ACTOR)


@pytest.mark.parametrize(("tape", "action"), RECORDED)
@pytest.mark.slow
def test_a_recorded_action_and_its_follow_ups_end_verified(target, clock, tape, action):
    workflow = tape.header.namespace, tape.header.workflow

    done = run(target, workflow, action, tape.header.image)

    assert [each.name for each in done] == [action, *tape.actions_after((action,))]
    assert {each.outcome for each in done} == {Action.Outcome.VERIFIED}
    clock.advance(timedelta(seconds=100))  # to the end of the tape
    if fresh := read_case(target.cluster, workflow, target.settings):
        assert fresh.case.workflow.is_completed
        assert not diagnose(fresh.case, fresh.now).matches


def test_an_unrecorded_action_is_refused_with_its_reason(target):
    with pytest.raises(NotAllowedError, match=r'no recording of "Terminate".*real cluster.*mark-reported'):
        run(target, MIGRATION, "terminate")

    assert not Action.objects.exists()


def test_an_unrecorded_write_changes_nothing(target):
    demo = target.cluster
    before = demo.get(Kind.WORKFLOW, *MIGRATION)
    plan = shutdown.terminate(read_case(demo, MIGRATION, target.settings).case)

    with pytest.raises(ForbiddenError, match="no recording"):
        demo.write(plan.writes[0], plan, lambda: None)

    assert demo.get(Kind.WORKFLOW, *MIGRATION) == before


def test_another_image_than_the_recorded_one_is_refused(target):
    with pytest.raises(NotAllowedError, match=r"only with the image example\.test/fraud-model:2026\.12"):
        run(target, ("payments", "fraud-scoring-g3n7w"), "correct-image", "example.test/fraud-model:1")
