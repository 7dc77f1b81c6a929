"""Steps on a real node that work until the test lets them end, and leave a trace of every time that they ran."""

import json
from itertools import groupby
from pathlib import Path

from tests.support.containers import running
from tests.support.waiting import until

_SCRIPT = """
me=$(cat /proc/sys/kernel/random/uuid)
until echo $me >> /node/$0.beats; [ -e /node/go ] || [ -e /node/$0.go ]; do sleep 0.2; done
echo -n real > /tmp/out; echo '"printed"'
"""
OUT = {"parameters": [{"name": "out", "valueFrom": {"path": "/tmp/out"}}]}


class Work:
    def __init__(self, namespace):
        self.folder = Path(f"/run/{namespace}")
        self.folder.mkdir(exist_ok=True)
        self.volumes = [{"name": "node", "hostPath": {"path": str(self.folder)}}]

    def template(self, name, before="", script=_SCRIPT, container=None, **fields):
        """Its input `as` names its trace."""
        main = running(before + script, volumeMounts=[{"name": "node", "mountPath": "/node"}]) | (container or {})
        main["command"].append("{{inputs.parameters.as}}")
        inputs = {"parameters": [{"name": "as"}, {"name": "text", "value": ""}]}
        return {"name": name, "inputs": inputs, "container": main, **fields}

    def noting(self, name="note", **fields):
        """A template that writes down its input `text`, and ends."""
        return self.template(name, script="echo '{{inputs.parameters.text}}' >> /node/$0.note", **fields)

    def runs(self, trace):
        """How often it has started. It fails if two of those ever ran at once."""
        path = self.folder / f"{trace}.beats"
        turns = [token for token, _ in groupby(path.read_text().split())] if path.exists() else []
        assert len(turns) == len(set(turns)), f"{trace} ran twice at once"
        return len(turns)

    def await_runs(self, **times):
        until(lambda: all(self.runs(trace) >= number for trace, number in times.items()), f"{times}", seconds=120)

    def notes(self, trace):
        path = self.folder / f"{trace}.note"
        return path.read_text().splitlines() if path.exists() else []

    def release(self, trace=""):
        (self.folder / (f"{trace}.go" if trace else "go")).touch()


def use(name, template, text="", trace="", **fields):
    """A step or a task."""
    given = {"as": trace or name} | ({"text": text} if text else {})
    arguments = {"parameters": [{"name": key, "value": value} for key, value in given.items()]}
    return {"name": name, "template": template, "arguments": arguments, **fields}


def in_rows(shape, rows, *templates, **fields):
    """A spec in which each row follows the one before, as "steps" or as a "dag". `@` stands for steps or tasks."""
    if shape == "steps":
        main = {"steps": rows}
    else:
        after = [[], *([call["name"] for call in row] for row in rows)]
        tasks = [call | {"dependencies": names} for row, names in zip(rows, after, strict=False) for call in row]
        main = {"dag": {"tasks": tasks}}
    main = json.loads(json.dumps(main).replace("{{@.", "{{steps." if shape == "steps" else "{{tasks."))
    return {"entrypoint": "main", "templates": [{"name": "main", **main}, *templates], **fields}
