"""Accounting for an unfinished run: what each of its open leaves waits for, and for how long that is plausible.

A run is healthy only while every wait is. Rules name the overdue ones, and `unexplained-stall` reports the rest.
"""

from reconciler.rules.waits.account import overdue, waits_of
from reconciler.rules.waits.wait import On, Wait

__all__ = ["On", "Wait", "overdue", "waits_of"]
