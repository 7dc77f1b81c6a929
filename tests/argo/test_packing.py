import base64
import gzip
import json

import pytest

from reconciler.argo import UnreadableError
from reconciler.argo.objects import packing
from tests.support.cases import COMPRESSORS, Scene

each_algorithm = pytest.mark.parametrize("algorithm", COMPRESSORS)


def packed(algorithm, data):
    return base64.b64encode(COMPRESSORS[algorithm](data)).decode()


def test_it_reads_what_a_real_controller_compressed():
    scene = Scene("healthy-run-compressed-fan-out.v4.1.2")

    assert "nodes" not in scene.status
    assert scene.case().workflow.root.phase == scene.status["phase"]


@each_algorithm
def test_it_reads_the_same_nodes(algorithm):
    name = "resource-step-deadline.v4.1.2"

    assert Scene(name).compressed(algorithm).case().workflow.nodes == Scene(name).case().workflow.nodes


@each_algorithm
def test_it_repairs_inside_and_keeps_every_other_field(algorithm):
    scene = Scene("harm-secure-with-daemon-never-ends.v4.1.2")
    scene.node("test")["fieldOfALaterVersion"] = [1]
    nodes, daemon, step = scene.status["nodes"], scene.node("database"), scene.node("test")
    [write] = scene.compressed(algorithm).remedy().writes
    step["taskResultSynced"], daemon["phase"] = True, "Succeeded"
    del daemon["daemoned"]

    assert set(write.body["status"]) == {"compressedNodes"}
    assert json.loads(gzip.decompress(base64.b64decode(write.body["status"]["compressedNodes"]))) == nodes


@each_algorithm
def test_it_unpacks_up_to_the_limit_and_no_further(algorithm, monkeypatch):
    limit = 2**21
    monkeypatch.setattr(packing, "MAX_UNPACKED_BYTES", limit)

    assert len(packing.unpack(packed(algorithm, bytes(limit)))) == limit
    with pytest.raises(UnreadableError, match="limit of 2 MiB"):
        packing.unpack(packed(algorithm, bytes(limit + 1)))


@each_algorithm
@pytest.mark.parametrize("spoil", [lambda text: text[:200], lambda text: text[:-1], lambda _: "é"])
def test_it_shows_spoilt_nodes_as_unreadable_and_not_as_absent(algorithm, spoil):
    scene = Scene("deleted-with-no-artifacts.v3.5.10").compressed(algorithm)
    scene.status["compressedNodes"] = spoil(scene.status["compressedNodes"])

    assert scene.case().workflow.problem
    assert scene.diagnosis().matches == ()
