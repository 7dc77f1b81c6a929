"""`refloat diagnose` runs the same two functions without starting Django, which would take longer than they do."""

from reconciler.cli import diagnose
from reconciler.cli.base import RefloatCommand


class Command(RefloatCommand):
    help = diagnose.__doc__ or ""
    add_arguments = staticmethod(diagnose.add_arguments)
    run = staticmethod(diagnose.run)
