from functools import partial

from django.apps import AppConfig
from django.core.management import load_command_class

from reconciler.cli.base import register_command


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        # Django names a command after its module, which cannot hold a hyphen.
        register_command(self.name, "sign-in-link", partial(load_command_class, self.name, "sign_in_link"))
