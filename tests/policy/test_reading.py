import re
from datetime import timedelta
from pathlib import Path

import pytest

from reconciler.conf import Settings
from reconciler.policy.reading import SECTIONS, PolicyError, parse_policy
from reconciler.policy.wording import in_words
from reconciler.rules import diagnose
from reconciler.targets import policy_file
from reconciler.targets.policy_file import PolicyFile
from tests.support.cases import Scene

MANUAL = (Path(__file__).parents[2] / "docs/unattended/policy.md").read_text()
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]
KILLED = "task-result-incomplete"


def parse(text, **environment):
    return parse_policy(text, "policy.toml", environment)


@pytest.mark.parametrize(
    ("kind", "namespace", "labels", "stance", "minutes"),
    [
        (KILLED, "sandbox-ana", {}, "ignore", 10),
        (KILLED, "payments", {}, "repair", 10),
        (KILLED, "payments", {"tier": "critical"}, "report", None),
        ("pod-cannot-start", "ci", {}, "repair", None),
        ("pod-cannot-start", "cinema", {}, "report", None),
    ],
)
def test_the_first_rule_that_sets_a_thing_decides_it(kind, namespace, labels, stance, minutes):
    policy = parse(EXAMPLE)
    assert policy.ruling(kind, namespace, labels).stance == stance
    assert policy.grace_for(kind, namespace, labels) == (minutes and timedelta(minutes=minutes))


def test_it_is_put_in_words():
    assert in_words(parse(EXAMPLE))[1:4] == [
        f"Rule 2: for {KILLED} and artifact-gc-finalizer with labels tier!=critical, run a safe remedy; "
        "the grace period is 10 min.",
        "Rule 3: for pod-cannot-start in ci, run terminate-run, whatever it costs, or else a safe remedy.",
        "Otherwise: only report it.",
    ]


def test_the_environment_overrides_the_file():
    policy = parse(
        EXAMPLE, REFLOAT_POLICY_DEFAULT="ignore", REFLOAT_BRAKES_PER_HOUR="7", REFLOAT_BREAKER_ENABLED="False"
    )
    assert (policy.default, policy.brakes.per_hour, policy.breaker.enabled) == ("ignore", 7, False)


@pytest.mark.parametrize(("section", "key"), [(name, key) for name in ("brakes", "breaker") for key in SECTIONS[name]])
def test_each_brake_is_in_the_manual(section, key):
    assert f"`{section}.{key}`" in MANUAL


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("defualt = 'report'", "did you mean 'default'?"),
        ("[[rules]]\naction = 'ignore'", "did you mean 'rule'?"),
        ("[[rule]]\nkind = 'x'", "rule 1: there is no key 'kind'; did you mean 'kinds'?"),
        (
            "[[rule]]\naction = 'ignore'\n[[rule]]\nkinds = ['task-results-incomplete']",
            f"rule 2: .*did you mean '{KILLED}'",
        ),
        ("[[rule]]\naction = 'Repair'", "did you mean 'repair'?"),
        (
            f"[[rule]]\naction = 'repair'\nkinds = '{KILLED}'\nremedies = ['mark-reportd']",
            "did you mean 'mark-reported'",
        ),
        ("[[rule]]\naction = 'repair'\nremedies = ['mark-reported']", "the kinds that they are for"),
        ("[[rule]]\naction = 'repair'\nnamespaces = ['dev']", "say what happens where no rule matches"),
        ("[[rule]]\naction = 'ignore'\nnamespaces = []", "an empty list matches nothing"),
        ("[[rule]]\naction = 'ignore'\nnamespaces = 'a, b'", "is not a namespace"),
        ("[[rule]]\naction = 'ignore'\nselector = 'a=='b'", "not valid TOML.*line 3"),
        ("[[rule]]\naction = 'ignore'\nselector = 'a b'", "not a label selector"),
        ("[[rule]]\naction = 'ignore'\ndefault = 'report'", "belongs at the top"),
        ("[[rule]]\nnamespaces = ['a']", "neither an action nor a grace"),
        ("[rule]\naction = 'ignore'", "double brackets"),
        ("grace = 10", "write it like 30s"),
        ("[brakes]\nper_hour = inf", "not a whole number"),
        ("[brakes]\nattempts = 4", "from 1 to 3"),
        ("[breaker]\ncooldown = '5m'", "did you mean 'cool_down'?"),
        ("brakes = 3", "a table of keys"),
        ("# all gone", "it sets nothing"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a" + ".a" * 2000 + " = 1", "nested too deeply"),
        ("a = {b" + ' . "\\"" . \'c\'' * 2000 + " = 1}", "nested too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_any_mistake_refuses_the_whole_file(text, words):
    with pytest.raises(PolicyError, match=f"^policy.toml.*{words}"):
        parse(text)


def test_a_misspelt_variable_is_a_mistake_too():
    with pytest.raises(PolicyError, match="did you mean REFLOAT_BRAKES_PER_HOUR"):
        parse(None, REFLOAT_BRAKES_PERHOUR="5")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_reads_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "policy.toml").write_text(EXAMPLE, encoding, newline="\r\n")
    assert PolicyFile(Settings(home=tmp_path)).current == parse(EXAMPLE)


def test_a_file_that_is_named_must_exist(tmp_path):
    assert not PolicyFile(Settings(home=tmp_path)).exists
    with pytest.raises(PolicyError, match="cannot be read"):
        PolicyFile(Settings(policy=tmp_path / "typo.toml"))


def test_a_change_counts_once_it_has_settled_and_a_bad_one_is_a_problem(tmp_path, monkeypatch):
    (path := tmp_path / "policy.toml").write_text("default = 'report'")
    file = PolicyFile(Settings(home=tmp_path))
    path.write_text("default = 'ignore'")
    monkeypatch.setattr(policy_file, "SETTLE_SECONDS", 3600)
    assert (file.refresh(), file.current.default) == (False, "report")
    monkeypatch.setattr(policy_file, "SETTLE_SECONDS", 0)
    assert (file.refresh(), file.current.default, file.problem) == (True, "ignore", "")
    for spoil in (lambda: path.write_text("default = 'x'"), path.unlink):
        spoil()
        assert (file.refresh(), file.current.default, bool(file.problem)) == (True, "ignore", True)
    path.write_text("default = 'ignore'")
    assert (file.refresh(), file.problem) == (True, "")


@pytest.mark.parametrize(
    ("grace", "sees_pods", "is_stuck"), [("1m", True, True), ("2h", True, False), ("1m", False, False)]
)
def test_its_grace_replaces_a_rules_but_does_not_hurry_a_guess(grace, sees_pods, is_stuck):
    scene = Scene("resource-step-deadline.v4.1.2")
    case = (scene if sees_pods else scene.unseen("Pod")).diagnosis().case
    policy, now = parse(f"grace = '{grace}'"), scene.finding().since + timedelta(seconds=90)
    diagnosis = diagnose(case, now, lambda workflow, kind: policy.grace_for(kind, workflow.namespace, {}))
    assert (len(diagnosis.matches), bool(diagnosis.stuck)) == (1, is_stuck)
