"""A real cluster."""

import builtins
import random
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from reconciler.argo import Access, Json, Kind, Subject, flattened, mapping, text
from reconciler.cluster.client.streams import ResponseStream
from reconciler.cluster.client.transport import Transport
from reconciler.cluster.errors import ClusterError, ExpiredError, NotFoundError
from reconciler.cluster.interface import Event, Identity, Listing, LogQuery, Parse, Query, Stream
from reconciler.conf import Settings
from reconciler.plans import Method, Plan, Write, timestamp
from reconciler.utils.background import in_background

T = TypeVar("T")

PAGE_SIZE = 500
_SAMPLE = 100
WATCH_SECONDS = 15  # its orderly end shows that it was alive, and a dead one is noticed soon after
WRITE_SECONDS = 12  # after which the server drops a write; less than a lease
_LOG_SILENCE_SECONDS = 45  # longer than the API server waits for a node, so that its reason is heard
_JSON = {"Content-Type": "application/json"}
_NAMES_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class _Meta(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _Object(msgspec.Struct):
    metadata: _Meta


class _Page(_Object):
    items: list[msgspec.Raw] | None = None


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


class KubeCluster:
    def __init__(self, context: str | None, settings: Settings, is_one_of_many: bool = False) -> None:
        self._transport = Transport(context)
        self._user = ""
        if is_one_of_many:
            self.identity = replace(Identity.named(settings.cluster_name), server=f"context {context}")
            return
        credentials = self._transport.credentials
        self.identity = Identity(
            key=Identity.named(settings.cluster_name).key if settings.cluster_name else credentials.fingerprint(),
            name=settings.cluster_name or credentials.cluster_name,
            server=credentials.server,
            default_namespace=credentials.namespace,
        )

    def now(self) -> datetime:
        return self._transport.now()

    def user(self) -> str:
        if not self._user:
            with suppress(ClusterError):  # clusters before 1.28 cannot say
                review = self._review("authentication.k8s.io", "SelfSubjectReview", {})
                self._user = text(mapping(review, "userInfo").get("username"))
        return self._user or self._transport.credentials.user_name

    def get(self, kind: Kind, namespace: str, name: str) -> bytes | None:
        try:
            response = self._transport.request("GET", _path(kind, namespace, name), _what("get", kind, namespace))
        except NotFoundError as error:
            if not error.names_an_object:
                raise self._no_such_kind(kind) from None
            return None
        raw = bytes(self._decoded(response.data, msgspec.Raw))
        self._decoded(raw, _Object)
        return raw

    def names(self, kind: Kind, namespace: str) -> builtins.list[str]:
        return [name for _, name in self.places(kind, namespace)]

    def places(self, kind: Kind, namespace: str) -> builtins.list[tuple[str, str]]:
        listing = self._list(kind, namespace, {}, {"Accept": _NAMES_ONLY})
        metas = (self._decoded(item, _Object).metadata for item in listing.items)
        return [(meta.namespace, meta.name) for meta in metas]

    def list(self, kind: Kind, namespace: str, labels: str = "", parse: Parse = bytes) -> Listing:
        for _ in range(2):
            # The pages so far belong to a snapshot that is gone, and going on would mix two.
            with suppress(ExpiredError):
                return self._list(kind, namespace, {"labelSelector": labels}, {}, parse)
        return self._list(kind, namespace, {"labelSelector": labels}, {}, parse)

    def list_cached(self, kind: Kind, namespace: str, query: Query, parse: Parse = bytes) -> Listing:
        """The server refuses if its cache lacks any change to a sample that was just read from etcd."""
        sample = self._list(kind, namespace, {"limit": _SAMPLE}, {"Accept": _NAMES_ONLY}, most=1)
        versions = [self._decoded(item, _Object).metadata.resource_version for item in sample.items]
        if not versions:
            return sample
        newest = max(versions, key=lambda version: (len(version), version))
        asked = {"limit": 0, "resourceVersion": newest, "resourceVersionMatch": "NotOlderThan"}
        asked |= {"labelSelector": query.labels, "fieldSelector": query.fields}
        return self._list(kind, namespace, asked, {"Accept": _NAMES_ONLY} if query.only_metadata else {}, parse)

    def check(self, kind: Kind, namespace: str) -> None:
        self._list(kind, namespace, {"limit": 1}, {"Accept": _NAMES_ONLY}, most=1)

    def watch(
        self, kind: Kind, namespace: str, version: str, labels: str = "", name: str = "", seconds: int = 0
    ) -> Iterator[Event]:
        seconds = seconds or round(WATCH_SECONDS * random.uniform(1, 1.2))
        what = _what("watch", kind, namespace)
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        query |= {"labelSelector": labels, "fieldSelector": name and f"metadata.name={name}"}
        response = self._transport.request("GET", _path(kind, namespace), what, query, stream_for=seconds + 3)
        with closing(ResponseStream(self._transport, response)) as stream:
            for line in stream.lines():
                event = self._decoded(line, _Line)
                raw = bytes(event.object)
                if event.type == "ERROR":
                    status = self._decoded(raw, Json)
                    raise self._transport.failure(status.get("code", 500), status, what)
                yield Event(event.type, raw, self._decoded(raw, _Object).metadata.resource_version)

    def events(self, namespace: str, fields: str, most: int) -> Listing:
        path = _path(Kind.NAMESPACE, "", namespace) + "/events"
        what = f"list events in namespace {namespace}"
        return self._pages(path, what, {"fieldSelector": fields}, {}, bytes, most)

    def add_event(self, namespace: str, event: Json) -> None:
        what = _what("create", Kind.EVENT, namespace)
        self._transport.request("POST", _path(Kind.EVENT, namespace), what, body=event, headers=_JSON)

    def log(self, query: LogQuery) -> Stream:
        path = _path(Kind.POD, query.namespace, query.pod)
        what = f"get pods/log in namespace {query.namespace}"
        options: Json = {"container": query.container, "timestamps": "true", "follow": query.follow and "true"}
        options |= {"tailLines": query.last_lines, "sinceTime": query.since and timestamp(query.since)}
        response = self._transport.request("GET", f"{path}/log", what, options, stream_for=_LOG_SILENCE_SECONDS)
        return ResponseStream(self._transport, response)

    def pod_metrics(self, namespace: str, name: str) -> bytes:
        path = _path(Kind.POD, namespace, name).replace("/api/v1", "/apis/metrics.k8s.io/v1beta1", 1)
        return self._transport.request("GET", path, f"get pods.metrics.k8s.io in namespace {namespace}").data

    def allows(self, access: Access, subject: Subject | None = None) -> bool:
        resource, _, subresource = access.in_its_group.partition("/")
        asked = {"verb": access.verb, "group": access.group, "namespace": access.namespace}
        spec: Json = {"resourceAttributes": asked | {"resource": resource, "subresource": subresource}}
        spec |= subject._asdict() if subject else {}
        kind = "SubjectAccessReview" if subject else "SelfSubjectAccessReview"
        return self._review("authorization.k8s.io", kind, {"spec": spec}).get("allowed") is True

    def obstacle(self, plan: Plan) -> str:
        """Asked first, so that a plan of several writes does not stop half-way for want of a right."""
        for write in {(write.verb, write.kind): write for write in plan.every_write}.values():
            group = write.kind.api_version.rpartition("/")[0]
            asked = {"verb": write.verb, "group": group, "resource": write.kind.plural, "namespace": write.namespace}
            spec = {"resourceAttributes": asked | {"name": "" if write.method is Method.CREATE else write.name}}
            with suppress(ClusterError):  # then the write itself will tell
                if not self._review("authorization.k8s.io", "SelfSubjectAccessReview", {"spec": spec}).get("allowed"):
                    what = _what(write.verb, write.kind, write.namespace)
                    return f"The Kubernetes identity {self.user()} is forbidden to {what}; ask for that right."
        return ""

    def write(self, write: Write, plan: Plan, confirm: Callable[[], None]) -> None:
        creates = write.method is Method.CREATE
        deletes = write.method is Method.DELETE
        options = {} if deletes else {"fieldManager": "refloat", "dryRun": write.is_rehearsal and "All"}
        self._transport.request(
            "POST" if creates else write.verb.upper(),
            _path(write.kind, write.namespace, "" if creates else write.name),
            _what(write.verb, write.kind, write.namespace),
            query=options | {"timeout": f"{WRITE_SECONDS}s"},
            body=write.body,
            headers=_JSON if creates or deletes else {"Content-Type": f"application/{write.method}+json"},
            confirm=confirm,
        )

    def _list(
        self, kind: Kind, namespace: str, query: Json, headers: dict[str, str], parse: Parse = bytes, most: int = 0
    ) -> Listing:
        path = _path(kind, namespace)
        what = _what("list", kind, namespace)
        try:
            return self._pages(path, what, query, headers, parse, most)
        except NotFoundError:
            raise self._no_such_kind(kind) from None

    def _pages(self, path: str, what: str, query: Json, headers: dict[str, str], parse: Parse, most: int) -> Listing:
        accepted = headers | ({"Accept-Encoding": "gzip"} if self._transport.credentials.compresses else {})

        def fetch(after: str) -> _Page:
            paged = {"limit": PAGE_SIZE, "continue": after} | query
            return self._decoded(self._transport.request("GET", path, what, paged, headers=accepted).data, _Page)

        items: list[Any] = []
        page = fetch("")
        while True:
            raws = page.items or ()
            after = page.metadata.next_page
            is_last = not after or 0 < most <= len(items) + len(raws)
            # The server works on the next page while this one is parsed.
            following = None if is_last else in_background(partial(fetch, after))
            items += (parse(bytes(raw)) for raw in raws)
            if following is None:
                return Listing(items, page.metadata.resource_version, is_cut=bool(after))
            page = following.result()

    def _review(self, group: str, kind: str, body: Json) -> Json:
        """Ask the server a question. A review is a POST, but nothing is stored."""
        path = f"/apis/{group}/v1/{kind.lower()}s"
        body = body | {"apiVersion": f"{group}/v1", "kind": kind}
        response = self._transport.request("POST", path, f"create a {kind}", body=body, headers=_JSON)
        return mapping(self._decoded(response.data, Json), "status")

    def _decoded(self, body: bytes, shape: type[T]) -> T:
        try:
            with suppress(RecursionError):
                return msgspec.json.decode(body, type=shape)
            # One object must not hide the others on its page.
            return msgspec.json.decode(flattened(body), type=shape)
        except (msgspec.DecodeError, RecursionError):
            raise ClusterError(
                f"{self.identity.server} is not a Kubernetes API server; check the kubeconfig and any proxy."
            ) from None

    def _no_such_kind(self, kind: Kind) -> NotFoundError:
        return NotFoundError(
            f"Cluster {self.identity.name} has no {kind} CRD; install Argo Workflows, or choose another --context."
        )


def _path(kind: Kind, namespace: str, name: str = "") -> str:
    root = "/api/v1" if kind.api_version == "v1" else f"/apis/{kind.api_version}"
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and kind.is_namespaced else ""
    return f"{root}{scope}/{kind.plural}" + (f"/{quote(name, safe='')}" if name else "")


def _what(verb: str, kind: Kind, namespace: str) -> str:
    where = f" in namespace {namespace}" if namespace else " in all namespaces"
    return f"{verb} {kind.plural}{where if kind.is_namespaced else ''}"
