"""The alert rules and the dashboard, against promtool and the metrics that the code exports."""

import importlib
import json
import re
import shutil
import subprocess

import pytest
import yaml
from prometheus_client import REGISTRY

from placement.hub.offline import hub_of
from placement.scheduler.metrics import expose
from tests.support.chart import CHART, EVERY_COMPONENT, rendered
from tests.support.commands import ROOT
from tests.support.objects import grant

NAMESPACE = "team"
DASHBOARD = json.loads((CHART / "dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
ADDED_BY_THE_SCRAPER = {"namespace", "job", "pod"}

# For each alert: a series, its values by the minute in health and in trouble, and the labels that the alert keeps.
CASES = {
    "PlacementSchedulerHasNoLeader": ("placement_leader{}", "1+0", "0+0", {}),
    "PlacementSchedulerIsBlind": ("placement_informer_synced{}", "1+0", "0+0", {"pod": "p"}),
    "PlacementOutageGuardHolds": ("placement_guarded_placements{}", "0+0", "1+0", {}),
    "PlacementEditIsSuspect": ('placement_held_losses{gate="SuspectEdit",}', "0+0", "1+0", {}),
    "PlacementLastClustersAreHeld": ('placement_held_losses{gate="LastClusters",}', "0+0", "1+0", {}),
    "PlacementReplacementIsNotHealthy": ("placement_overdue_replacements{}", "0+0", "1+0", {}),
    "PlacementQueueIsSlow": ("placement_queue_oldest_seconds{}", "100+0", "130+0", {}),
    "PlacementRequestsFail": ('placement_api_requests_total{code="403",}', "0+1", "0+60", {}),
    "PlacementsAreUnsatisfied": ("placement_unsatisfied_placements{}", "0+0", "1+0", {}),
    "PlacementQuotaIsOverdrawn": ('placement_quota_used{tenant="t",}', "8+0", "9+0", {"tenant": "t"}),
    "PlacementRemovalsAreHeld": ('placement_held_losses{gate="Budget",}', "0+0", "1+0", {}),
    "PlacementDispatcherHasNoLeader": ("placement_leader{}", "1+0", "0+0", {}),
    "PlacementWorkloadsWait": ('placement_multikueue_waiting_workloads{reason="r",}', "0+0", "1+0", {"reason": "r"}),
    "PlacementBridgeIsDown": ("up{}", "1+0", "0+0", {}),
    "PlacementBridgeIsBlind": ("placement_informer_synced{}", "1+0", "0+0", {"pod": "p"}),
    "PlacementBridgeRefuses": ('placement_argocd_requests_total{code="503",}', "1+0", "0+1", {"code": "503"}),
    "PlacementApplicationsAreKept": ("placement_argocd_kept_applications{}", "0+0", "1+0", {}),
    "PlacementInventoryHasNoLeader": ("placement_leader{}", "1+0", "0+0", {}),
    "PlacementInventoryIsBlind": ("placement_informer_synced{}", "1+0", "0+0", {"pod": "p"}),
    "PlacementInventoryQueriesFail": ("placement_inventory_failing_queries{}", "0+0", "1+0", {}),
    "PlacementAgentHasNoLeader": ("placement_leader{}", "1+0", "0+0", {}),
    "PlacementAgentIsBlind": ('placement_informer_synced{resource="nodes",}', "1+0", "0+0", {"pod": "p"}),
    "PlacementAgentDoesNotReport": ("placement_agent_reports_total{}", "0+1", "7+0", {}),
    "PlacementAgentTokenExpires": ("placement_agent_token_expiry_timestamp_seconds{}", "864000+0", "7200+0", {}),
    "PlacementBookingsFail": ('placement_agent_bookings_total{state="Failed",}', "1+0", "0+1", {}),
}


@pytest.fixture(scope="module")
def objects():
    monitoring = {"alerts": True, "serviceMonitor": True, "dashboard": True}
    return rendered(EVERY_COMPONENT | {"monitoring": monitoring}, "--namespace", NAMESPACE)


@pytest.fixture(scope="module")
def rules(objects):
    """Each with the name of its component's Service, which is the job of its series."""
    owners = [each for each in objects if each["kind"] == "PrometheusRule"]
    return {
        rule["alert"]: (rule, each["metadata"]["name"])
        for each in owners
        for group in each["spec"]["groups"]
        for rule in group["rules"]
    }


@pytest.fixture
def promtool(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not on PATH; it is in Debian's package prometheus")

    def run(rules, tests=()):
        (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
        (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": list(tests)}))
        command = ["test", "rules", "tests.yaml"] if tests else ["check", "rules", "rules.yaml"]
        done = subprocess.run(["promtool", *command], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def scenario(rule, job, series, values, kept):
    """A promtool test that expects the alert with the labels `kept`, or with None expects silence."""
    own = f'namespace="{NAMESPACE}",job="{job}",pod="p"}}'
    inputs = {"placement_leader{" + own: "1+0x150", 'placement_quota_hard{tenant="t",' + own: "8+0x150"}
    inputs[series.replace("}", own)] = values
    labels = {"namespace": NAMESPACE, "release": "placement", "job": job, "severity": rule["labels"]["severity"]}
    alerts = [] if kept is None else [{"exp_labels": labels | kept, "exp_annotations": rule["annotations"]}]
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": each} for name, each in inputs.items()],
        "alert_rule_test": [{"alertname": rule["alert"], "eval_time": "130m", "exp_alerts": alerts}],
    }


@pytest.mark.parametrize("name", CASES)
def test_an_alert_fires_only_in_trouble_and_names_its_release(name, rules, promtool):
    (rule, job), (series, health, trouble, kept) = rules[name], CASES[name]
    quiet = scenario(rule, job, series, f"{health}x150", None)
    promtool([rule], [quiet, scenario(rule, job, series, f"{trouble}x150", kept)])


def test_the_first_failed_booking_fires_its_alert(rules, promtool):
    rule, job = rules["PlacementBookingsFail"]
    promtool([rule], [scenario(rule, job, CASES[rule["alert"]][0], "_x125 1+0x20", {})])


def test_the_dashboards_queries_parse(promtool):
    filled = [query.replace("$__rate_interval", "5m") for query in QUERIES]
    promtool([{"record": f"query_{number}", "expr": query} for number, query in enumerate(filled)])


@pytest.fixture(scope="module")
def exported():
    """The labels of each series, by its name. A metric with labels has no sample before its first use."""
    for command in ("scheduler", "argocd", "multikueue", "inventory", "agent"):
        importlib.import_module(f"placement.cli.commands.{command}")
    expose(hub_of([grant("g", namespaces=["shop"], quota={"cpu": 1})]))
    labels = {name: set(getattr(each, "_labelnames", ())) for name, each in REGISTRY._names_to_collectors.items()}
    for family in REGISTRY.collect():
        for sample in family.samples:
            labels.setdefault(sample.name, set()).update(sample.labels)
    return {name: each | ({"le"} if name.endswith("_bucket") else set()) for name, each in labels.items()} | {
        "up": set()
    }


def test_queries_use_only_metrics_and_labels_that_are_exported(rules, exported):
    variables = [each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    for query in [*QUERIES, *variables, *(rule["expr"] for rule, _ in rules.values())]:
        metrics = set(re.findall(r"\bplacement_\w+|\w+(?=\{)", query))
        assert metrics, query
        assert metrics <= exported.keys(), query
        grouped = re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", query)))
        used = {*grouped, *re.findall(r'(\w+)(?:=|!=|=~|!~)"', query)}
        assert used <= ADDED_BY_THE_SCRAPER.union(*(exported[each] for each in metrics)), query


def test_each_job_of_an_alert_is_a_service_that_is_scraped(objects, rules):
    scraped = [each["spec"]["selector"]["matchLabels"] for each in objects if each["kind"] == "ServiceMonitor"]
    services = [each["metadata"] for each in objects if each["kind"] == "Service"]
    assert {job for _, job in rules.values()} == {each["name"] for each in services if each["labels"] in scraped}


def test_the_chart_ships_the_dashboard_for_grafanas_sidecar(objects):
    (shipped,) = (each for each in objects if "grafana_dashboard" in each["metadata"].get("labels", ()))
    assert json.loads(shipped["data"]["placement.json"]) == DASHBOARD


def test_every_alert_has_a_case_and_is_in_the_manual(rules):
    assert rules.keys() == CASES.keys()
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert [name for name in rules if f"`{name}`" not in page] == []
