import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from django.conf import settings as django_settings

from console.access import accounts, oidc
from console.management.commands.sign_in_link import DEFAULT_PORT, sign_in_url
from console.server.daphne import is_loopback, listen, run_server
from console.site import Site, open_site
from reconciler import Actor, Door, RefloatError
from reconciler.cli import Source, announce, every_source, flags, metrics_listener, say, warn
from reconciler.cli.base import RefloatCommand
from reconciler.cli.starting import watching
from reconciler.conf import Settings
from reconciler.db.setup import switch_database
from reconciler.targets.target import Target
from reconciler.utils.listening import EVERYWHERE


class Command(RefloatCommand):
    help = "Run the console and the watcher in one process, and print a link that signs you in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="play recordings; needs no cluster and keeps no data")
        parser.add_argument("--read-only", action="store_true", help="refuse every action")
        parser.add_argument(
            "--host",
            default="127.0.0.1",
            metavar="H",
            help="the address to listen on (default: loopback); * for all, of IPv4 and IPv6",
        )
        parser.add_argument(
            "--port",
            type=flags.port,
            default=DEFAULT_PORT,
            metavar="P",
            help=f"the port to listen on, or 0 for any (default: {DEFAULT_PORT})",
        )
        metrics_listener.add_arguments(parser)
        flags.add_repairs(parser)
        flags.add_cluster(parser, several_namespaces=True)

    def run(self, options: Namespace, settings: Settings) -> None:
        if options.apply and options.read_only:
            raise RefloatError("--apply makes changes and --read-only forbids them; give only one.")
        with ExitStack() as stack, suppress(KeyboardInterrupt):
            listener = stack.enter_context(listen(options.host, options.port))
            if options.demo:
                from reconciler.demo import DemoCluster

                folder = stack.enter_context(
                    tempfile.TemporaryDirectory(prefix="refloat-demo-", ignore_cleanup_errors=True)
                )
                settings = Settings(home=Path(folder))
                switch_database(settings)
                django_settings.SESSION_COOKIE_NAME = settings.session_cookie_name
                sources = [Source(DemoCluster(), options.namespace or [""], None)]
            else:
                sources = every_source(options, settings)
            # Once the watcher runs, imports would share the interpreter with it, and the first page would wait.
            for module in ("daphne.server", django_settings.ROOT_URLCONF):
                import_module(module)
            targets = stack.enter_context(watching(sources, options, settings, takes_requests=not options.read_only))

            access = django_settings.REFLOAT  # which hold in the demo too
            if access.oidc_issuer:
                oidc.client_for(access)
            host = f"[{options.host}]" if ":" in options.host else options.host
            is_everywhere = options.host in ("0.0.0.0", "::", EVERYWHERE)
            django_settings.ALLOWED_HOSTS.append(
                "*" if is_everywhere and not (access.allowed_hosts or access.public_url) else host
            )
            open_site(Site(targets, options.read_only, options.demo))
            _describe(targets, options, settings)
            if not is_loopback(listener) and not access.public_url.startswith("https:"):
                warn(
                    "The console speaks plain HTTP beyond this host; put TLS in front of it, "
                    "and set REFLOAT_PUBLIC_URL."
                )
            base = f"http://{'127.0.0.1' if is_everywhere else host}:{listener.getsockname()[1]}"
            if access.has_single_sign_on:
                run_server(listener, lambda: announce(f"Sign in:      {access.public_url or base}/"))
            elif access.log_format == "json":  # such output is collected, and a link is a secret
                run_server(listener, lambda: announce(f"Serving {base}; to sign in, run `refloat sign-in-link`."))
            else:
                user = accounts.owner(Actor("demo", Door.COMMAND) if options.demo else flags.local_actor())
                if access.roles_from == "kubernetes" and user.username not in access.admins:
                    warn(f"The link is for {user}, who has only what Kubernetes grants that name; see REFLOAT_ADMINS.")
                link = sign_in_url(access.public_url or base, user)
                run_server(listener, on_ready=lambda: say(f"Sign in:      {link}", "bold"))


def _describe(targets: Sequence[Target], options: Namespace, settings: Settings) -> None:
    for target in targets:
        announce(f"Cluster:      {target.cluster.identity.name} ({target.cluster.identity.server})")
        if len(targets) == 1:  # asking takes as long as the cluster does
            announce(f"Identity:     {target.cluster.user()}")
        announce(f"Namespaces:   {', '.join(target.namespaces) or 'all'}")
    mode = "read-only" if options.read_only else "unattended, by the policy" if options.apply else "only when asked"
    announce(f"Repairs:      {mode}")
    announce(f"Policy:       {targets[0].policy.path if targets[0].policy.exists else 'the default'}")
    announce(f"Data folder:  {settings.home}")
    if settings.database_url:
        announce(f"Database:     {settings.database_url}")
