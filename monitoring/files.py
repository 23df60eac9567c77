"""The text of every file that is made from the definitions."""

import json
from typing import Any

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from monitoring.alerts import ALERTS
from monitoring.dashboards import alert_rule, dashboards

_HEADER = "# Made from alerts.py by `python -m monitoring`. Edit that, not this.\n"
# Grafana's HTTP API has these in each rule, but its files have them in the group.
_OF_THE_GROUP = ("folderUID", "orgID", "ruleGroup")


def generated_files() -> dict[str, str]:
    """By path within this folder."""
    files = {
        "rules.yml": _yaml(_prometheus_rules()),
        "grafana/provisioning/alerting/farm.yml": _yaml(_grafana_rules()),
    }
    for document in map(_built, dashboards()):
        files[f"grafana/dashboards/{document['uid']}.json"] = json.dumps(document, indent=1) + "\n"
    return files


def _prometheus_rules() -> dict[str, Any]:
    rules = [
        {
            "alert": alert.name,
            "expr": alert.expression,
            "for": alert.pending,
            "labels": {"severity": alert.severity},
            "annotations": alert.annotations(can_query=True),
        }
        for alert in ALERTS
    ]
    return {"groups": [{"name": "calyx-farm", "rules": rules}]}


def _grafana_rules() -> dict[str, Any]:
    rules = [
        {key: value for key, value in _built(alert_rule(alert)).items() if key not in _OF_THE_GROUP}
        for alert in ALERTS
    ]
    group = {"orgId": 1, "name": "calyx-farm", "folder": "calyx-farm", "interval": "1m"}
    return {"apiVersion": 1, "groups": [group | {"rules": rules}]}


def _built(builder: Any) -> Any:
    return json.loads(JSONEncoder(sort_keys=True).encode(builder.build()))


def _yaml(document: dict[str, Any]) -> str:
    return _HEADER + yaml.safe_dump(document, sort_keys=False, width=100)
