"""The words of each alert."""

import hashlib
import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote

import msgspec

from reconciler.alerts.message import BREAKER, ENDED, INCIDENT, STORM, Message
from reconciler.alerts.scrubbing import Scrubber, defused, one_line
from reconciler.incidents.causes import Cause
from reconciler.incidents.failing import window_of
from reconciler.models import Alert, Breaker, Incident, WorkflowBody
from reconciler.rules import Category, catalogue, every_kind
from reconciler.targets.target import Target
from reconciler.utils import clock, count, listed, shortened


@dataclass(frozen=True)
class Composer:
    target: Target
    context: str | None  # of the kubeconfig, which a command must name too

    def cause(self, cause: Cause) -> Message:
        """Of the incidents of one cause that a receiver is told of."""
        lead = cause.lead
        finding = cause.finding
        subject = lead.subject
        plain = _title_of(lead.kind)
        # With no way to know the parameters' values, nothing is quoted.
        what, summary, reason, next_step = plain, f"{plain}.", "", ""
        if scrub := _scrubber_for(lead):
            what = scrub(cause.title)
            summary = scrub(finding.summary)
            reason = scrub(lead.verdict)
            next_step = scrub(_next_step(cause)) if cause.remedy else ""
        is_one = cause.runs <= 1 and (bool(lead.workflow_id) or cause.crons == 1)
        many = count(cause.runs, "run") if lead.workflow_id else count(cause.crons, "CronWorkflow")
        who = defused(str(subject)) if is_one else f"{many} in {listed(cause.namespaces)}"
        return Message(
            about=INCIDENT if lead.category == Category.STUCK else lead.category,
            key=self._key_of(lead),
            at=clock.now(),
            cluster=self._cluster,
            title=f"{shortened(what, 160)} ({who}, cluster {self._cluster})",
            summary=" ".join(filter(None, [summary, cause.held_up and f"It also holds up {cause.held_up}."])),
            reason=reason,
            kind=lead.kind,
            namespace=subject.namespace,
            workflow=subject.name if lead.workflow else "",
            uid=subject.uid if lead.workflow else "",
            count=cause.runs or cause.crons,
            link=self._link_to(cause, is_one),
            command=self._next_command(cause, is_one),
            next_step=next_step,
            cause=cause.key,
            cron=lead.workflow.cron if lead.workflow else subject.name,
        )

    def storm(self, incidents: Sequence[Incident], told_before: int) -> Message:
        kinds = Counter(incident.kind for incident in incidents).most_common()
        namespaces = sorted({incident.namespace for incident in incidents})
        sizes = listed(f"{_title_of(kind)} ({size:,})" for kind, size in kinds)
        before = f" They follow {told_before:,} in the last few minutes." if told_before else ""
        return Message(
            about=STORM,
            key=self._key(STORM, self._key_of(incidents[0])),
            at=clock.now(),
            cluster=self._cluster,
            title=f"{count(len(incidents) + told_before, 'incident')} need a person in {self._cluster}",
            summary=f"{sizes}, in {listed(namespaces)}.{before}",
            reason="While they keep coming, further ones get no alert of their own.",
            kind=kinds[0][0] if len(kinds) == 1 else "",
            namespace=namespaces[0] if len(namespaces) == 1 else "",
            count=len(incidents),
            link=self._link(),
            command=self._command(incidents, "diagnose"),
        )

    def breaker(self, breaker: Breaker) -> Message:
        return Message(
            about=BREAKER,
            key=self._key(BREAKER, breaker.kind, breaker.opened_at.timestamp()),
            at=clock.now(),
            cluster=self._cluster,
            title=f"The circuit breaker for “{_title_of(breaker.kind)}” is open in {self._cluster}",
            summary=breaker.reason,
            reason="This kind is not repaired unattended until a person closes it, or a trial repair works.",
            kind=breaker.kind,
            link=self._link("automation"),
            command="refloat brakes",
        )

    @property
    def _cluster(self) -> str:
        return one_line(self.target.cluster.identity.name[:253])

    def _key_of(self, incident: Incident) -> str:
        return self._key(incident.subject.uid, incident.kind, incident.opened_at.timestamp())

    def _key(self, *parts: object) -> str:
        """Of no database ID, so that it is the same after a move to another database."""
        return (
            "refloat-"
            + hashlib.sha256(msgspec.json.encode([self.target.cluster.identity.key, *parts])).hexdigest()[:24]
        )

    def _link(self, *path: str) -> str:
        base = self.target.settings.public_url
        return base and "/".join([base, *(quote(part, safe="") for part in path), ""])

    def _link_to(self, cause: Cause, is_one: bool) -> str:
        subject = cause.lead.subject
        if is_one and cause.lead.workflow and cause.category != Category.FAILING:
            return self._link("workflows", subject.namespace, subject.name, subject.uid)
        return self._link("causes", cause.key)

    def _next_command(self, cause: Cause, is_one: bool) -> str:
        """Never one for a remedy other than the recommended one, since it will be pasted."""
        lead = cause.lead
        context = ("--context", self.context) if self.context else ()
        if lead.category == Category.FAILING:
            since = ("--since", window) if (window := window_of(lead)) else ()
            return shlex.join(["refloat", "failures", cause.failure_group, *since, *context])
        if lead.cron:
            return shlex.join(["refloat", "cron", "show", str(lead.cron), *context])
        if not (cause.remedy and cause.is_repairable):
            return ""
        if is_one:
            return self._command([lead], "repair", str(lead.subject), "--remedy", cause.remedy.name)
        place = ("-n", lead.namespace) if len(cause.namespaces) == 1 else ()
        return self._command([lead], "repair", "--cause", cause.key, *place)

    def _command(self, incidents: Sequence[Incident], *words: str) -> str:
        is_overridden = isinstance(self.target.grace, timedelta) or self.target.policy.current.sets_grace
        # Another process, with a shorter grace period, may have opened it.
        is_early = any(
            incident.kind in catalogue() and clock.now() - incident.since < catalogue()[incident.kind].grace
            for incident in incidents
        )
        context = ("--context", self.context) if self.context else ()
        return shlex.join(["refloat", *words, *context, *(("--grace", "0s") if is_overridden or is_early else ())])


def _title_of(kind: str) -> str:
    return every_kind()[kind].title if kind in every_kind() else kind


def _scrubber_for(incident: Incident) -> Callable[[str], str] | None:
    if incident.cron:
        # Argo's own message about a spec may quote any part of it.
        return lambda text: defused(re.sub(r": (Spec|Submission)Error: .*", r": \1Error.", text))
    body = WorkflowBody.objects.filter(workflow=incident.workflow_id).first()
    return Scrubber(workflow) if body and (workflow := body.parsed()).nodes_known else None


def _next_step(cause: Cause) -> str:
    remedy = cause.finding.remedies[0]
    return " ".join([f"Next: {remedy.title}.", *(() if cause.is_repairable else remedy.effects[-1:])])


def ending_of(alert: Alert) -> Message:
    latest = Alert.objects.filter(key=alert.key, receiver=alert.receiver).latest("pk")
    opening = msgspec.convert(latest.message, Message)
    size = opening.count
    if alert.about == BREAKER:
        summary = "It has closed, and this kind is repaired unattended again."
    elif alert.about == STORM:
        size = alert.mentions.count() or size
        summary = f"The last of its {count(size, 'incident')} has ended."
    else:
        incident = Incident.objects.filter(mentions__alert=alert).order_by("is_behind", "pk").first()
        summary = "It was repaired." if incident and incident.state == "repaired" else "The incident has ended."
    return msgspec.structs.replace(
        opening, event=ENDED, at=clock.now(), summary=summary, reason="", command="", next_step="", count=size, update=0
    )
