"""The fleet, and changes to it."""

import uuid
from collections import deque
from datetime import UTC, datetime, timedelta

from benchmarks.console.data import NAMESPACE, Json, small_run
from reconciler.argo import keys
from tests.support import recordings
from tests.support.plane import ControlPlane

_POD = next(each for each in recordings.load("healthy-waiting-on-mutex.v4.1.2") if each["kind"] == "Pod")
_RUNNING, _SUCCEEDED = 0, 9  # of the ten phases that `small_run` takes in turn


class Fleet:
    def __init__(self, plane: ControlPlane, size: int) -> None:
        self.plane, self.size, self.pods = plane, size, 0
        self._began_at = datetime.now(UTC) - timedelta(seconds=size)
        self._indexes, self._just_started = deque(range(size)), list[int]()
        plane.stop_api_server()  # or it would work through each write as it came
        for start in range(0, size, 200):
            objects = [each for index in range(start, min(size, start + 200)) for each in self._objects(index)]
            self.pods += sum(each["kind"] == "Pod" for each in objects)
            plane.store(objects)
        plane.start_api_server()
        self.running = [self._workflow(index) for index in reversed(range(_RUNNING, size, 10))]  # the newest first

    def change(self, workflows: list[Json], **status: str) -> None:
        self.plane.store([each | {"status": each["status"] | status} for each in workflows])

    def turn_over(self, count: int) -> None:
        """Finish the last newcomers, start more, and delete as many of the oldest."""
        finished = [each for index in self._just_started for each in self._objects(index, _SUCCEEDED)]
        results = [each for index in self._just_started for each in self._objects(index, _RUNNING)[12:]]
        self._just_started = [self._indexes[-1] + 1 + number for number in range(count)]
        self._indexes += self._just_started
        self.plane.store(finished + [each for index in self._just_started for each in self._objects(index, _RUNNING)])
        oldest = [each for _ in range(count) for each in self._objects(self._indexes.popleft())]
        self.plane.store(oldest + results, delete=True)

    def _workflow(self, index: int, as_number: int | None = None) -> Json:
        workflow = small_run(index, as_number)
        meta, status = workflow["metadata"], workflow["status"]
        created = _stamp(min(self._began_at + timedelta(seconds=index), datetime.now(UTC)))
        meta |= {"namespace": NAMESPACE, "uid": _uid(meta["name"]), "creationTimestamp": created, "generation": 1}
        if status.get("finishedAt") and index < self.size:
            # They took a day, so that no running one is slow beside them.
            start, end = (_stamp(self._began_at + timedelta(days=days, seconds=index)) for days in (-2, -1))
            meta["creationTimestamp"] = start
            for part in (status, *status["nodes"].values()):
                part.update(startedAt=start, finishedAt=end)
            if index % 100 == 5:  # with a node left open
                status["nodes"][meta["name"]] |= {"phase": "Running", "finishedAt": None}
        return workflow

    def _objects(self, index: int, as_number: int | None = None) -> list[Json]:
        """The workflow, its 11 pods, and while it runs their task results."""
        workflow = self._workflow(index, as_number)
        steps = [node for node in workflow["status"]["nodes"].values() if node["type"] == "Pod"]
        results = [_task_result(workflow, node) for node in steps if workflow["status"]["phase"] == "Running"]
        return [workflow, *(_pod(workflow, node) for node in steps), *results]


def _stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def _uid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def _meta(workflow: Json, node: Json, labels: Json) -> Json:
    theirs = workflow["metadata"]
    owner = {"apiVersion": workflow["apiVersion"], "kind": "Workflow", "name": theirs["name"], "uid": theirs["uid"]}
    identity = {"name": node["id"], "namespace": NAMESPACE, "uid": _uid(node["id"]), "ownerReferences": [owner]}
    return identity | {"creationTimestamp": node["startedAt"], "labels": labels | {keys.WORKFLOW: theirs["name"]}}


def _pod(workflow: Json, node: Json) -> Json:
    def ending(container: Json) -> Json:
        code = int(node["phase"] == "Failed" and container["name"] == "main")
        ended = {"exitCode": code, "startedAt": node["startedAt"], "finishedAt": node["finishedAt"]}
        return {"terminated": ended} if node["finishedAt"] else {"running": {"startedAt": node["startedAt"]}}

    meta = _meta(workflow, node, {keys.COMPLETED: str(bool(node["finishedAt"])).lower()})
    containers = [each | {"state": ending(each)} for each in _POD["status"]["containerStatuses"]]
    return _POD | {
        "metadata": meta | {"annotations": {keys.NODE_ID: node["id"], keys.NODE_NAME: node["name"]}},
        "status": _POD["status"] | {"phase": node["phase"], "containerStatuses": containers},
    }


def _task_result(workflow: Json, node: Json) -> Json:
    meta = _meta(workflow, node, {keys.REPORTED: str(bool(node["finishedAt"])).lower()})
    return {"apiVersion": workflow["apiVersion"], "kind": "WorkflowTaskResult", "metadata": meta}
