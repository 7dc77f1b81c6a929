"""Which service accounts the pods of workflows run as."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from reconciler.argo.fleet.controller_config import ControllerConfig
from reconciler.argo.fleet.fleet import Fleet, Name
from reconciler.argo.objects import Json, Workflow, keys, mapping, mappings, text

_IN_A_POD = frozenset(["container", "containerSet", "data", "resource", "script"])
_IN_THE_AGENT = frozenset(["http", "plugin"])


class Account(NamedTuple):
    namespace: str
    name: str
    is_agent: bool  # it runs HTTP and plugin steps, not an executor


def accounts_in_use(
    of_runs: Mapping[Name, frozenset[Account]], fleet: Fleet, configs: Sequence[ControllerConfig]
) -> dict[Account, str]:
    """Each with one thing that uses it. An account that settings unseen could replace is left out."""
    uses: dict[Account, str] = {}
    for (namespace, name), cron in fleet.crons.items():
        spec = mapping(cron.spec, "workflowSpec")
        instance = cron.meta.labels.get(keys.INSTANCE, "")
        defaults = [config.default_spec for config in configs if config.instance_id == instance]
        is_known = len(defaults) == 1 and "workflowTemplateRef" not in spec
        for account in _accounts(namespace, defaults[0] | spec if is_known else spec, [], is_known):
            uses.setdefault(account, f"CronWorkflow {name}")
    for (namespace, name), template in fleet.templates.items():
        for account in _accounts(namespace, template.spec, [], is_final=False):
            uses.setdefault(account, f"WorkflowTemplate {name}")
    for (_, name), accounts in of_runs.items():
        for account in accounts:
            uses.setdefault(account, f"workflow {name}")
    return uses


def accounts_of(workflow: Workflow) -> frozenset[Account]:
    stored = mappings(list(workflow.status.stored_templates.values()))
    return _shared(frozenset(_accounts(workflow.namespace, workflow.effective_spec, stored, bool(workflow.nodes))))


@lru_cache(maxsize=1000)
def _shared(accounts: frozenset[Account]) -> frozenset[Account]:
    """A watcher keeps these of every run, and most runs have the same."""
    return accounts


def _accounts(namespace: str, spec: Json, stored: list[Json], is_final: bool) -> Iterator[Account]:
    usual = _named(spec) or ("default" if is_final else "")
    templates = mappings(spec.get("templates")) + stored
    common = mapping(spec, "templateDefaults")
    for template in templates or [{"container": {}}]:
        if usual and not _IN_THE_AGENT.isdisjoint(template):
            yield Account(namespace, usual, is_agent=True)
        elif not _IN_A_POD.isdisjoint(template):
            layers = (template, common, spec)
            names = [*(_named(mapping(layer, "executor")) for layer in layers), *map(_named, layers), usual]
            name = next(filter(None, names), "")
            is_patched = any("serviceAccount" in text(layer.get("podSpecPatch")) for layer in layers)
            if name and "{{" not in name and not is_patched:
                yield Account(namespace, name, is_agent=False)


def _named(spec: Json) -> str:
    return text(spec.get("serviceAccountName"))
