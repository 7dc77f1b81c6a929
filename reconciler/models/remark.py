from django.db import models

from reconciler.models.incident import Incident


class Remark(models.Model):
    """What a person said or decided about an incident."""

    class What(models.TextChoices):
        ACKNOWLEDGE = "acknowledge", "is on it"
        RELEASE = "release", "handed it back"
        NOTE = "note", "noted"
        MUTE = "mute", "muted it"
        UNMUTE = "unmute", "unmuted it"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="remarks")
    actor = models.CharField(max_length=253)
    what = models.CharField(max_length=16, choices=What)
    text = models.TextField(blank=True)
    until = models.DateTimeField(null=True)  # of a mute
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.actor} {self.get_what_display()}"
