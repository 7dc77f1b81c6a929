from functools import partial

from django.apps import AppConfig

from reconciler.actions.offers import with_own_commands
from reconciler.cli.base import register_command


class ReconcilerConfig(AppConfig):
    name = "reconciler"

    def ready(self) -> None:
        """Give each action a management command, so that a new action needs no second file."""
        from reconciler.cli.acting import ActionCommand  # it needs the models

        for name, definition in with_own_commands().items():
            for spelling in (name, name.replace("-", "_")):
                register_command(self.name, spelling, partial(ActionCommand, definition))
