"""The words of each alert."""

import hashlib
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote

import msgspec

from reconciler.alerts.message import BREAKER, ENDED, INCIDENT, STORM, Message
from reconciler.alerts.scrubbing import Scrubber, defused, one_line
from reconciler.models import Alert, Breaker, Incident, WorkflowBody
from reconciler.plans import Safety
from reconciler.rules import FindingRecord, catalogue
from reconciler.targets.target import Target
from reconciler.utils import clock, count, listed


@dataclass(frozen=True)
class Composer:
    target: Target
    context: str | None  # of the kubeconfig, which a command must name too

    def incident(self, incident: Incident) -> Message:
        row = incident.workflow
        finding = msgspec.convert(incident.finding, FindingRecord)
        rule = catalogue().get(incident.kind)
        # With no way to know the parameters' values, nothing is quoted.
        summary = f"{rule.title}." if rule else ""
        reason = ""
        if (body := WorkflowBody.objects.filter(workflow=row).first()) and (workflow := body.parsed()).nodes_known:
            summary, reason = map(Scrubber(workflow), (finding.summary, incident.verdict))
        remedy = next((remedy.name for remedy in finding.remedies if remedy.safety is not Safety.ADVICE), "")
        return Message(
            about=INCIDENT,
            key=self._key_of(incident),
            at=clock.now(),
            cluster=self._cluster,
            title=f"{defused(str(row))} is stuck in {self._cluster}: {incident.kind}",
            summary=summary,
            reason=reason,
            kind=incident.kind,
            namespace=row.namespace,
            workflow=row.name,
            uid=row.uid,
            link=self._link("workflows", row.namespace, row.name, row.uid),
            command=self._command([incident], "repair", str(row), "--remedy", remedy) if remedy else "",
        )

    def storm(self, incidents: Sequence[Incident], told_before: int) -> Message:
        kinds = Counter(incident.kind for incident in incidents).most_common()
        namespaces = sorted({incident.namespace for incident in incidents})
        before = f" They follow {told_before:,} in the last few minutes." if told_before else ""
        return Message(
            about=STORM,
            key=self._key(STORM, self._key_of(incidents[0])),
            at=clock.now(),
            cluster=self._cluster,
            title=f"{count(len(incidents) + told_before, 'workflow')} are stuck in {self._cluster}",
            summary=f"{listed(f'{size:,} with {kind}' for kind, size in kinds)}, in {listed(namespaces)}.{before}",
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
            title=f"The circuit breaker for {breaker.kind} is open in {self._cluster}",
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
        return self._key(incident.workflow.uid, incident.kind, incident.opened_at.timestamp())

    def _key(self, *parts: object) -> str:
        """Of no database ID, so that it is the same after a move to another database."""
        return (
            "refloat-"
            + hashlib.sha256(msgspec.json.encode([self.target.cluster.identity.key, *parts])).hexdigest()[:24]
        )

    def _link(self, *path: str) -> str:
        base = self.target.settings.public_url
        return base and "/".join([base, *(quote(part, safe="") for part in path), ""])

    def _command(self, incidents: Sequence[Incident], *words: str) -> str:
        is_overridden = isinstance(self.target.grace, timedelta) or self.target.policy.current.sets_grace
        # Another process, with a shorter grace period, may have opened it.
        is_early = any(
            incident.kind in catalogue() and clock.now() - incident.since < catalogue()[incident.kind].grace
            for incident in incidents
        )
        context = ("--context", self.context) if self.context else ()
        return shlex.join(["refloat", *words, *context, *(("--grace", "0s") if is_overridden or is_early else ())])


def ending_of(alert: Alert) -> Message:
    opening = msgspec.convert(alert.message, Message)
    size = alert.mentions.count() or opening.count
    if alert.about == BREAKER:
        summary = "It has closed, and this kind is repaired unattended again."
    elif alert.about == STORM:
        summary = f"The last of its {count(size, 'incident')} has ended."
    else:
        incident = Incident.objects.filter(mentions__alert=alert).first()
        summary = "It was repaired." if incident and incident.state == "repaired" else "The incident has ended."
    return msgspec.structs.replace(
        opening, event=ENDED, at=clock.now(), summary=summary, reason="", command="", count=size
    )
