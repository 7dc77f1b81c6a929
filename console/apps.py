from django.apps import AppConfig
from django.core.management import get_commands, load_command_class


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        # Django names a command after its module, which cannot hold a hyphen.
        get_commands()["sign-in-link"] = load_command_class("console", "sign_in_link")  # type: ignore[assignment]
