"""Rebuild the table of regions that lack a server's database class or cache node, from cfn-lint's regional data.

uv pip install --no-deps --target FOLDER cfn-lint && python -m scripts.generate_regional_classes FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

from cdktf_prefect_ecs.sizing.regional import CACHE_NODES, DATABASE_FAMILIES, DATABASE_SIZES, TABLE


def table(extensions: Path) -> dict[str, list[str]]:
    databases = _by_region(extensions / "aws_rds_dbinstance" / "dbinstanceclass_enum.json")
    nodes = _by_region(extensions / "aws_elasticache_cachecluster" / "cachenodetype_enum.json")
    classes = {region: _of_postgres(rules["allOf"]) for region, rules in databases.items()}
    lacking = {
        family: [region for region, has in classes.items() if {f"{family}.{size}" for size in DATABASE_SIZES} - has]
        for family in DATABASE_FAMILIES
    }
    return lacking | {
        node: [region for region, has in nodes.items() if node not in has["enum"]] for node in CACHE_NODES
    }


def _by_region(file: Path) -> dict[str, Any]:
    return {name: each for name, each in sorted(json.loads(file.read_bytes()).items()) if isinstance(each, dict)}


def _of_postgres(rules: list[Any]) -> set[str]:
    ours = (rule for rule in rules if rule["if"]["properties"]["Engine"].get("const") == "postgres")
    return {name for rule in ours for name in rule["then"]["properties"]["DBInstanceClass"]["enum"]}


if __name__ == "__main__":
    written = table(Path(sys.argv[1], "cfnlint", "data", "schemas", "extensions"))
    TABLE.write_text(json.dumps(written, indent=1) + "\n", encoding="utf-8")
