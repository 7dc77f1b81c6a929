"""Outputs that a person supplies in place of a step."""

from collections.abc import Iterable, Mapping

import msgspec

from reconciler.argo import Json, Workflow, mapping, mappings, text


def with_values(declared: Iterable[Json], values: Mapping[str, str]) -> list[Json]:
    """As `argo node set` writes them: with a value, and no longer a source."""
    return [
        {key: field for key, field in output.items() if key != "valueFrom"} | {"value": values[name]}
        if (name := text(output.get("name"))) in values
        else output
        for output in declared
    ]


def exported(workflow: Workflow, outputs: Iterable[Json]) -> Json:
    """Return the patch that exports those with a `globalName`. Argo does that only when it sees a step end."""
    values = {
        text(output["globalName"]): output["value"]
        for output in outputs
        if output.get("globalName") and "value" in output
    }
    if not values:
        return {}
    present = mappings(mapping(msgspec.json.decode(workflow.raw), "status", "outputs").get("parameters"))
    others = [output for output in present if output.get("name") not in values]
    return {
        "status": {
            "outputs": {"parameters": [*others, *({"name": name, "value": value} for name, value in values.items())]}
        }
    }
