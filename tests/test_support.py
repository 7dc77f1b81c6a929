"""The harness does what the other tests rely on it for."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import urllib3
from kubernetes import client, config

from tests.support.kube import Kube


def core_api(kubeconfig):
    return client.CoreV1Api(config.new_client_from_config(str(kubeconfig)))


def test_a_recording_loads_aged_and_owned_and_is_cleared_away(plane):
    with Kube(plane) as kube:
        workflow = kube.get("Workflow", kube.load("deleted-and-gc-pod-failed.v4.1.2", age=timedelta(hours=2)))
        pod = kube.get("Pod", workflow["metadata"]["name"])

    for moment in (workflow["status"]["finishedAt"], workflow["metadata"]["deletionTimestamp"]):
        assert timedelta(hours=2) < datetime.now(UTC) - datetime.fromisoformat(moment) < timedelta(hours=2, minutes=5)
    assert pod["metadata"]["ownerReferences"][0]["uid"] == workflow["metadata"]["uid"]
    assert pod["status"]["phase"] == "Succeeded"
    assert kube.versions() == {}


def test_a_limited_identity_has_only_its_rules(kube):
    api = core_api(kube.kubeconfig_for([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]))

    assert api.list_namespaced_pod(kube.namespace).items == []
    with pytest.raises(client.ApiException, match="Forbidden"):
        api.list_namespaced_config_map(kube.namespace)
    with pytest.raises(client.ApiException, match="Forbidden"):
        api.list_namespaced_pod(kube.another().namespace)


def test_the_proxy_streams_a_watch_and_fails_on_request(kube, proxy):
    url = f"{proxy.url}/api/v1/namespaces/{kube.namespace}/configmaps"
    http = urllib3.PoolManager(headers={"Authorization": f"Bearer {kube.plane.token}"}, retries=False)

    proxy.answer(429, times=1)
    assert [http.request("GET", url).status for _ in range(2)] == [429, 200]

    proxy.before(lambda _, path: "watch" in path, lambda: kube.create({"kind": "ConfigMap", "metadata": {"name": "a"}}))
    events = http.request("GET", f"{url}?watch=1", preload_content=False).read_chunked()
    assert json.loads(next(events))["object"]["metadata"]["name"] == "a"

    proxy.refuse()
    with pytest.raises(urllib3.exceptions.ProtocolError):
        next(events)
    with pytest.raises(urllib3.exceptions.NewConnectionError):
        http.request("GET", url)

    proxy.resume()
    assert core_api(proxy.kubeconfig).read_namespaced_config_map("a", kube.namespace)
    assert len(proxy.requests) == 4
