"""Writes the schema against which synth checks automations, from the models of the installed Prefect client."""

import json
from pathlib import Path
from typing import Any

from prefect.events.schemas.automations import AutomationCore

from cdktf_prefect_ecs.contract.cloud import OWN_ACTIONS, OWN_METRICS

SCHEMA = Path(__file__).parent.parent / "constructs/cdktf_prefect_ecs/spec/automation_schema.json"
_KEPT = {"$ref", "additionalProperties", "anyOf", "const", "enum", "items", "minimum", "properties", "required", "type"}
# Prefect's models convert between these, such as "3" to 3.
_CONVERTED = {
    "integer": ["number", "string", "boolean"],
    "number": ["number", "string", "boolean"],
    "boolean": ["boolean", "number", "string"],
}

Json = dict[str, Any]


def text() -> str:
    models = AutomationCore.model_json_schema()["$defs"]
    models["PrefectMetric"]["enum"] += OWN_METRICS
    for type, (required, optional) in OWN_ACTIONS.items():
        fields = {name: {"type": "array"} if name == "emails" else {} for name in (*required, *optional)}
        models[type] = {"properties": {"type": {"const": type}, **fields}, "required": required}
    definitions = {name: _simplified(model) for name, model in models.items()}
    for kind in ("Trigger", "Action"):
        # A misspelt action would be read as Prefect's UnknownAction, whose type is no constant.
        definitions[kind] = _by_type(
            {
                model["properties"]["type"]["const"]: name
                for name, model in models.items()
                if "const" in model.get("properties", {}).get("type", {})
                and name.endswith("Trigger") == (kind == "Trigger")
            }
        )
    actions = {"items": {"$ref": "#/$defs/Action", "required": ["type"]}}
    lists = dict.fromkeys(("actions", "actions_on_trigger", "actions_on_resolve"), actions)
    schema = {
        "$comment": "`python -m scripts.generate_automation_schema` writes this from Prefect's models (Apache-2.0).",
        "properties": {"trigger": {"$ref": "#/$defs/Trigger", "required": ["type"]}, **lists},
        "$defs": definitions,
    }
    return json.dumps(schema, indent=1, sort_keys=True) + "\n"


def _by_type(models: dict[str, str]) -> Json:
    """A `oneOf` would report why the value is none of the other types, too."""
    branches = [
        {"if": {"properties": {"type": {"const": type}}, "required": ["type"]}, "then": {"$ref": f"#/$defs/{name}"}}
        for type, name in models.items()
    ]
    return {"type": "object", "properties": {"type": {"enum": sorted(models)}}, "allOf": branches}


def _simplified(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    if "oneOf" in schema:
        return {"$ref": "#/$defs/Trigger"}
    kept = {keyword: value for keyword, value in schema.items() if keyword in _KEPT}
    for keyword in kept.keys() & {"items", "additionalProperties"}:
        kept[keyword] = _simplified(kept[keyword])
    if "anyOf" in kept:
        kept["anyOf"] = list(map(_simplified, kept["anyOf"]))
    if "properties" in kept:
        kept["properties"] = {name: _simplified(field) for name, field in kept["properties"].items()}
        # Prefect would drop a field that it does not know.
        kept["additionalProperties"] = False
    if "type" in kept:
        kept["type"] = _CONVERTED.get(kept["type"], kept["type"])
    return kept


if __name__ == "__main__":
    SCHEMA.write_text(text(), encoding="utf-8")
