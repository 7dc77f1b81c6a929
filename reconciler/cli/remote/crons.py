"""Showing CronWorkflows, and acting on one, through a console."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from reconciler.actions.crons.choosing import BACKFILL
from reconciler.argo import zone_named
from reconciler.cli import agreeing, say, workflow_name
from reconciler.cli.remote import acting
from reconciler.cli.terminal import interrupt_on_sigterm
from reconciler.client import records
from reconciler.client.console import Console
from reconciler.crons.summaries import CronSummary


def listed(console: Console, options: Namespace) -> list[CronSummary]:
    """Those that start no runs come first."""
    crons = (cron for cron in console.each("/crons", CronSummary) if options.context in (None, cron.cluster))
    chosen = (cron for cron in crons if cron.namespace in (options.namespace or [cron.namespace]))
    return sorted(map(_in_its_zone, chosen), key=lambda cron: (cron.state != "stopped", cron.state != "doubtful"))


def shown(console: Console, options: Namespace) -> CronSummary:
    return _in_its_zone(console.get(_path(console, options), CronSummary))


def act(console: Console, options: Namespace, params: Mapping[str, Any]) -> int:
    path = _path(console, options)
    preview = acting.preview(console, path, options.action, params)
    if (status := agreeing.why_not_started(preview, options)) is not None:
        return status
    action = acting.start(console, path, preview, options.reason)
    interrupt_on_sigterm()
    try:
        return int(not agreeing.report([(preview.title, acting.followed(console, action))]))
    except KeyboardInterrupt:
        if options.action == BACKFILL:
            say(cancel_backfill(console, options))
        raise


def cancel_backfill(console: Console, options: Namespace) -> str:
    return console.post(f"{_path(console, options)}/cancel-backfill", records.Action).detail


def _path(console: Console, options: Namespace) -> str:
    cron = records.cron_named(console, workflow_name(options.cron, options, None), options.context)
    return f"/crons/{quote(cron.uid, safe='')}"


def _in_its_zone(cron: CronSummary) -> CronSummary:
    """JSON keeps a time's offset, but not the name of its zone."""
    with suppress(ValueError):
        return replace(cron, next_ticks=[tick.astimezone(zone_named(cron.timezone)) for tick in cron.next_ticks])
    return cron
