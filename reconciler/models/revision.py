from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, models, transaction

_WRITERS_LOCK = 0x7265666C


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction beside which no other writer's runs, so what it has read still holds. SQLite's all are."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_WRITERS_LOCK])
        yield


class Revision(models.Model):
    """One counter of changes. Pages find what is new by it, whichever process made the change."""

    number = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.number)

    @classmethod
    def current(cls) -> int:
        return cls.objects.values_list("number", flat=True).first() or 0

    @classmethod
    def advance(cls) -> int:
        """Call it inside `exclusive`, so that writers commit in the order of their numbers."""
        if not cls.objects.update(number=models.F("number") + 1):
            cls.objects.create(pk=1, number=1)
        return cls.current()
