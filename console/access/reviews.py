"""Roles as Kubernetes' own RBAC gives them, by SubjectAccessReview. With no answer there is no role."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from django.conf import settings
from django.db import connection

from console.access.models import User
from reconciler import EVERY_NAMESPACE, Grant, RefloatError, Role
from reconciler.argo import Access, Subject
from reconciler.models import Workflow
from reconciler.targets.target import Target
from reconciler.utils import clock

log = logging.getLogger(__name__)

# Each role needs its verbs on workflows, and those of the roles before it.
VERBS = {Role.VIEWER: ("list",), Role.OPERATOR: ("patch", "create"), Role.ADMIN: ("delete",)}
EDIT = "refloat-edit"  # a verb that no existing rule names, which makes an operator an editor
VALID_SECONDS = 30.0
_RENEW_SECONDS = 15.0  # ahead of its end, so that nobody who is at work has to wait
_PATIENCE_SECONDS = 3.0
_AT_ONCE = 8


@dataclass
class _Answer:
    grants: frozenset[Grant] = frozenset()
    problem: str = ""
    read_at: float = float("-inf")
    asked_at: float = float("-inf")
    asking: threading.Thread = field(default_factory=threading.Thread)


_answers: dict[tuple[int, Subject], _Answer] = {}
_lock = threading.Lock()


def rights_of(user: User, targets: Sequence[Target]) -> tuple[set[Grant], bool, str]:
    """Their grants, whether they are admin in all that is served, and what could not be asked."""
    subject = _subject_of(user)
    answers = [_asked(target, subject) for target in targets]
    grants = set[Grant]()
    problems = []
    for target, answer in zip(targets, answers, strict=True):
        if clock.monotonic() - answer.read_at > VALID_SECONDS and not answer.problem:
            answer.asking.join(clock.real_seconds(answer.asked_at + _PATIENCE_SECONDS - clock.monotonic()))
        if answer.problem or clock.monotonic() - answer.read_at > VALID_SECONDS:
            problems.append(
                f"Cluster {target.cluster.identity.name} has not said what you may do there, so it is hidden."
            )
        else:
            grants |= answer.grants
    admin = [grant for grant in grants if grant.role is Role.ADMIN]
    places = ((target.cluster_id, namespace) for target in targets for namespace in target.namespaces)
    return grants, all(any(grant.covers(*place) for grant in admin) for place in places), " ".join(problems)


def _subject_of(user: User) -> Subject:
    """A provider must not be able to hand out system:masters."""
    given = settings.REFLOAT
    groups = (given.kubernetes_group_prefix + group for group in user.groups)
    ordinary = (group for group in groups if not group.startswith("system:"))
    return Subject(given.kubernetes_user_prefix + user.username, (*ordinary, "system:authenticated"))


def _asked(target: Target, subject: Subject) -> _Answer:
    now = clock.monotonic()
    with _lock:
        answer = _answers.setdefault((target.cluster_id, subject), _Answer())
        if (
            now - answer.asked_at > (_PATIENCE_SECONDS if answer.problem else _RENEW_SECONDS)
            and not answer.asking.is_alive()
        ):
            answer.asked_at = now
            answer.asking = threading.Thread(target=_ask, args=(target, subject, answer), name="review", daemon=True)
            answer.asking.start()
            for key in [key for key, answer in _answers.items() if now - answer.asked_at > 10 * VALID_SECONDS]:
                del _answers[key]
    return answer


def _ask(target: Target, subject: Subject, answer: _Answer) -> None:
    try:
        answer.grants = frozenset(_grants(target, subject))
        answer.read_at = clock.monotonic()
        answer.problem = ""
    except Exception as error:
        if answer.problem != str(error):
            log.warning(
                "The rights of %s are unknown. %s", subject.user, error, exc_info=not isinstance(error, RefloatError)
            )
        answer.problem = str(error) or repr(error)
    finally:
        connection.close()


def _grants(target: Target, subject: Subject) -> Iterator[Grant]:
    def review(namespace: str) -> Grant:
        role = Role.NONE
        for higher, verbs in VERBS.items():
            if not all(target.cluster.allows(Access(verb, "workflows", namespace), subject) for verb in verbs):
                break
            role = higher
        if role is Role.OPERATOR and target.cluster.allows(Access(EDIT, "workflows", namespace), subject):
            role = Role.EDITOR
        reads_logs = bool(role) and target.cluster.allows(Access("get", "pods/log", namespace), subject)
        return Grant(role, target.cluster_id, namespace, reads_logs)

    everywhere = review(EVERY_NAMESPACE)
    if everywhere.role:
        yield everywhere
    if everywhere.role < Role.ADMIN or not everywhere.reads_logs:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            found = pool.map(review, _stored_namespaces() if "" in target.namespaces else target.namespaces)
            yield from (
                grant for grant in found if grant.role > everywhere.role or grant.reads_logs > everywhere.reads_logs
            )


def _stored_namespaces() -> Iterator[str]:
    """By leaps through the index, where DISTINCT would read every run."""
    names = Workflow.objects.order_by("namespace").values_list("namespace", flat=True)
    last = ""
    while last := names.filter(namespace__gt=last).first() or "":
        yield last
