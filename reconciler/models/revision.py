from collections.abc import Callable

from django.db import connection, models, transaction

from reconciler.models.occurrence import Occurrence

# Each is called, on the writer's thread, once a change has been committed in this process.
listeners: list[Callable[[], None]] = []


class Revision(models.Model):
    """One counter of changes. Pages find what is new by it, whichever process made the change."""

    number = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.number)

    @classmethod
    def current(cls) -> int:
        return cls.with_last_occurrence()[0]

    @classmethod
    def with_last_occurrence(cls) -> tuple[int, int]:
        """Every change of someone's rights is an Occurrence. In plain SQL, since each open tab asks at each change."""
        ours = cls._meta.db_table
        theirs = Occurrence._meta.db_table
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT (SELECT max(number) FROM {ours}), (SELECT max(id) FROM {theirs})")
            number, occurrence = cursor.fetchone()
        return number or 0, occurrence or 0

    @classmethod
    def advance(cls) -> int:
        """Call it inside `exclusive`, so that writers commit in the order of their numbers."""
        if not cls.objects.update(number=models.F("number") + 1):
            cls.objects.create(pk=1, number=1)
        transaction.on_commit(_tell)
        return cls.current()


def _tell() -> None:
    for listener in list(listeners):
        listener()
