from django.db import models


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
        """Call it first in a transaction: its row lock makes writers commit in the order of their numbers."""
        if not cls.objects.update(number=models.F("number") + 1):
            cls.objects.create(pk=1, number=1)
        return cls.current()
