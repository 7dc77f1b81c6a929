"""Seeded workflow specs. Their scripts are simple enough for the scripted kubelet to read, and a real one to run."""

import random

from reconciler.argo import Json
from tests.support.containers import running

LIBRARY = "library"
_FOR_EVER = "sleep 9999"
_DEAF = "trap '' TERM; "
_OUTPUT = {"parameters": [{"name": "out", "valueFrom": {"path": "/tmp/out"}}]}
_SHAPES = {
    "plain": 8,
    "output": 2,
    "failing": 1,
    "retried": 3,
    "sidecar": 2,
    "set": 2,
    "loop": 2,
    "nested": 2,
    "reference": 2,
    "locked": 2,
}


def library() -> Json:
    template = {"name": "shared", "container": running("sleep 1; exit 0")}
    return {"kind": "WorkflowTemplate", "metadata": {"name": LIBRARY}, "spec": {"templates": [template]}}


class Author:
    """Writes one spec. Every step has a name of its own, so that a preview's words can be checked."""

    def __init__(self, chance: random.Random, version: str, mutex: str, slowness: int = 1) -> None:
        self._slowness = slowness
        self._chance, self._version, self._mutex = chance, version, mutex
        self._templates: list[Json] = []
        self._steps = 0
        self._is_locked = chance.random() < 0.08

    def spec(self) -> Json:
        spec: Json = {"entrypoint": self._group(is_nested=False)}
        if self._is_locked:
            spec["synchronization"] = self._lock()
        if self._chance.random() < 0.3:
            spec["onExit"] = self._template(container=running(self._script()))
        if self._chance.random() < 0.08:
            spec["retryStrategy"] = {"limit": 1, "retryPolicy": "OnError"}
        if self._chance.random() < 0.15:
            spec["podGC"] = {"strategy": self._chance.choice(["OnPodCompletion", "OnWorkflowCompletion"])}
        return spec | {"templates": self._templates, "podSpecPatch": '{"terminationGracePeriodSeconds": 3}'}

    def _group(self, is_nested: bool) -> str:
        chance = self._chance
        calls = [
            self._call(may_nest=not is_nested)
            for _ in range(chance.randint(1, 2) if is_nested else chance.randint(2, 3))
        ]
        has_daemon = chance.random() < 0.1
        if has_daemon:
            calls.insert(0, {"name": self._name(), "template": self._template(daemon=True, container=self._server())})
        if chance.random() < 0.5:
            cut = 1 if has_daemon else chance.randint(1, len(calls))
            return self._template(steps=[calls[:cut], *([each] for each in calls[cut:])])
        for index, task in enumerate(calls[1:], 1):
            if has_daemon or chance.random() < 0.75:
                task["dependencies"] = [
                    each["name"] for each in chance.sample(calls[:index], chance.randint(1, min(2, index)))
                ]
        return self._template(dag={"tasks": calls})

    def _call(self, may_nest: bool) -> Json:
        chance = self._chance
        [shape] = chance.choices(list(_SHAPES), list(_SHAPES.values()))
        call: Json = {"name": self._name()}
        if shape == "reference":
            call["templateRef"] = {"name": LIBRARY, "template": "shared"}
        elif shape == "nested" and may_nest:
            call["template"] = self._group(is_nested=True)
        else:
            call["template"] = self._template(**self._work(shape))
        if shape == "loop":
            call["withItems"] = ["a", "b"]
        if shape == "failing" and chance.random() < 0.5:
            call["continueOn"] = {"failed": True}
        if chance.random() < 0.15:
            call["hooks"] = {"exit": {"template": self._template(**self._work(chance.choice(["plain", "sidecar"])))}}
        return call

    def _work(self, shape: str) -> Json:
        chance = self._chance
        if shape == "set":
            second = running(self._script(), name="main", dependencies=["first"])
            return {"containerSet": {"containers": [running(self._script(), name="first"), second]}}
        if shape == "retried":
            strategy: Json = {
                "limit": chance.randint(1, 2),
                "retryPolicy": chance.choice(["Always", "OnFailure", "OnError"]),
            }
            strategy |= {"backoff": {"duration": "2"}} if chance.random() < 0.3 else {}
            ending = chance.choice(["0", "$(({{retries}} == 0))"])
            return {"container": running(self._script(ending)), "retryStrategy": strategy}
        if shape == "output":
            return {"container": running(f"echo 1 >/tmp/out; {self._script()}"), "outputs": _OUTPUT}
        work: Json = {"container": running(self._script("1" if shape == "failing" else "0"))}
        if shape == "sidecar":
            work["sidecars"] = [self._server() | {"name": "proxy"}]
        if shape == "locked" and not self._is_locked:
            work["synchronization"] = self._lock()
        return work

    def _script(self, ending: str = "0") -> str:
        return f"sleep {self._chance.randint(1, 3) * self._slowness}; exit {ending}"

    def _server(self) -> Json:
        return running(_DEAF + _FOR_EVER if self._chance.random() < 0.15 else _FOR_EVER)

    def _lock(self) -> Json:
        mutex = {"name": self._mutex}
        return {"mutex": mutex} if self._version < "v3.6" else {"mutexes": [mutex]}

    def _name(self) -> str:
        self._steps += 1
        return f"s{self._steps}"

    def _template(self, **fields: object) -> str:
        self._templates.append({"name": f"t{len(self._templates)}", **fields})
        return self._templates[-1]["name"]
