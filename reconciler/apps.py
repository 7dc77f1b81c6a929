from django.apps import AppConfig
from django.core.management import get_commands

from reconciler.actions.offers import definitions


class ReconcilerConfig(AppConfig):
    name = "reconciler"

    def ready(self) -> None:
        """Give each action a management command, so that a new action needs no second file."""
        from reconciler.cli.acting import ActionCommand  # it needs the models

        for name, definition in definitions().items():
            for spelling in (name, name.replace("-", "_")):
                get_commands()[spelling] = ActionCommand(definition)  # type: ignore[assignment]
