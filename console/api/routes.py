"""/api/v1, put together."""

from console.api import access, audit, automation, batches, crons, failures, fleet, incidents, workflows
from console.api.base import api as api

for _module in (workflows, incidents, failures, crons, batches, automation, audit, fleet, access):
    api.add_router("", _module.router, tags=[_module.__name__.rpartition(".")[2]])
