from datetime import timedelta

from django.db import models
from django.db.models import Case, Count, Exists, F, OuterRef, Value, When
from django.db.models.lookups import Exact

from reconciler import Actor
from reconciler.models.action import Action
from reconciler.models.base import WithoutNul, seen_by
from reconciler.models.cluster import Cluster
from reconciler.models.workflow import Workflow
from reconciler.utils import clock, count

PREVIEW_LASTS = timedelta(minutes=30)
# What became of one workflow: its Action's outcome, or why it has none.
OUTCOMES = {
    **dict(Action.Outcome.choices),
    "running": "Under way",
    "waiting": "Waiting",
    "not-run": "Not run",
    "left-out": "Left out",
}
_VERBS = {
    "remove-finalizer": "Remove a finalizer from",
    "correct-image": "Correct the image of",
    "restart-step": "Restart a step of",
}
_OUTCOME = Case(
    When(action=None, then=F("state")), When(action__outcome="", then=Value("running")), default=F("action__outcome")
)


class BatchQuerySet(models.QuerySet["Batch"]):
    def visible_to(self, actor: Actor) -> "BatchQuerySet":
        """Whole or not at all, since its counts speak of every workflow. A preview is its maker's alone."""
        rows = self.filter(~models.Q(state=Batch.State.PREVIEWED) | models.Q(actor=actor.name[:253]))
        if not (seen := seen_by(actor, "workflow__cluster")):
            return rows
        items = BatchItem.objects.filter(batch=OuterRef("pk"))
        return rows.filter(Exists(items), ~Exists(items.exclude(seen)))

    def confirmed(self) -> "BatchQuerySet":
        return self.exclude(state=Batch.State.PREVIEWED)


class Batch(models.Model):
    """One action on a set of workflows, which is frozen when the preview is made."""

    class State(models.TextChoices):
        PREVIEWED = "previewed"
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"
        INTERRUPTED = "interrupted"  # its process died

    cluster = models.ForeignKey(Cluster, models.PROTECT)
    name = models.CharField(max_length=64)  # as asked for, so "repair" may stand for several remedies
    selection = models.TextField()  # how the set was chosen, in words
    size = models.IntegerField()  # without those left out
    has_cost = models.BooleanField()

    actor = models.CharField(max_length=253)
    door = models.CharField(max_length=16)
    reason = models.TextField(blank=True)
    cancelled_by = models.CharField(max_length=253, blank=True)

    state = models.CharField(max_length=16, choices=State, default=State.PREVIEWED, db_index=True)
    created_at = models.DateTimeField()
    confirmed_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    claimed_until = models.DateTimeField(null=True)

    objects = BatchQuerySet.as_manager()

    def __str__(self) -> str:
        return f"batch #{self.pk}"

    @property
    def title(self) -> str:
        usual = f"Run {self.name} on" if "-" in self.name else self.name.capitalize()
        usual = self.name.removesuffix("-run").capitalize() if self.name in ("stop-run", "terminate-run") else usual
        return f"{_VERBS.get(self.name, usual)} {count(self.size, 'workflow')}"

    @property
    def has_expired(self) -> bool:
        return self.state == self.State.PREVIEWED and clock.now() - self.created_at > PREVIEW_LASTS

    def counts(self) -> dict[str, int]:
        """By outcome, in the order of OUTCOMES."""
        found = dict(self.items.values_list(_OUTCOME).annotate(n=Count("pk")))
        return {outcome: found.get(outcome, 0) for outcome in OUTCOMES}


class BatchItemQuerySet(models.QuerySet["BatchItem"]):
    def ending(self, outcome: str) -> "BatchItemQuerySet":
        return self.filter(Exact(_OUTCOME, outcome))

    def for_display(self) -> "BatchItemQuerySet":
        rows = self.select_related("workflow__cluster", "action")
        return rows.defer("action__case_before", "action__preview", "action__writes", "agreed")


class BatchItem(models.Model):
    class State(models.TextChoices):
        LEFT_OUT = "left-out"
        WAITING = "waiting"
        STARTED = "started"
        NOT_RUN = "not-run"

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="items")
    namespace = models.CharField(max_length=253)
    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="+")
    agreed = models.JSONField(null=True, encoder=WithoutNul)  # its preview; null when it is left out
    kind = models.CharField(max_length=64, blank=True)  # of the finding that it repairs
    state = models.CharField(max_length=16, choices=State)
    is_refused = models.BooleanField(default=False)  # it is left out although the action applies
    note = models.TextField(blank=True)  # why it has no Action, or what followed its Action
    action = models.OneToOneField(Action, models.SET_NULL, null=True, related_name="batch_item")

    objects = BatchItemQuerySet.as_manager()

    def __str__(self) -> str:
        return f"item #{self.pk}"

    @property
    def outcome(self) -> str:
        return (self.action.outcome or "running") if self.action else self.state

    @property
    def outcome_label(self) -> str:
        return OUTCOMES.get(self.outcome, self.outcome)

    @property
    def detail(self) -> str:
        return f"{self.action.detail if self.action else ''} {self.note}".strip()
