"""Refloat's core. Every layer may use what is here: who acts, and the errors that people are shown."""

from reconciler.actors import EVERY_CLUSTER, EVERY_NAMESPACE, ROLES, Actor, Door, Grant, Role
from reconciler.errors import BusyError, RefloatError

__all__ = ["EVERY_CLUSTER", "EVERY_NAMESPACE", "ROLES", "Actor", "BusyError", "Door", "Grant", "RefloatError", "Role"]
