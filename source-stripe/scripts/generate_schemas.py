"""Writes source_stripe/schemas/ from Stripe's OpenAPI file for the pinned API version.

    python source-stripe/scripts/generate_schemas.py spec3.json

The file is published by Stripe under the MIT licence, at https://github.com/stripe/openapi (tag v460).
Only names and types are taken from it. Nested objects are not described: they are stored whole.
"""

import argparse
import gzip
import json
from pathlib import Path
from typing import Any

from source_stripe.api import VERSION
from source_stripe.streams import STREAMS

SCHEMAS = Path(__file__).parent.parent / "source_stripe" / "schemas"
CREDIT = "Generated from Stripe's OpenAPI file (MIT licence, copyright Stripe) by scripts/generate_schemas.py"


def field_schema(declared: dict[str, Any]) -> dict[str, Any]:
    """An expandable field is an id until a stream asks for more."""
    if "anyOf" in declared:
        return field_schema(declared["anyOf"][0])
    kind = declared.get("type", "object")
    schema: dict[str, Any] = {"type": ["null", kind]}
    if kind == "array":
        schema["items"] = field_schema(declared["items"])
    if kind == "number":  # rates and percentages, which can have more than nine decimals; money is in integers
        schema["format"] = "double"
    return schema


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate the streams' schemas.")
    parser.add_argument("spec", type=Path, help="spec3.json, gzipped or not")
    path = parser.parse_args().spec
    spec = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    if spec["info"]["version"] != VERSION:
        parser.error(f"{path} describes version {spec['info']['version']}, and the connector pins {VERSION}")
    for kind in sorted({stream.kind for stream in STREAMS}):
        declared = spec["components"]["schemas"][kind]["properties"]
        fields = {
            name: field_schema(declared[name]) for name in sorted(declared, key=lambda name: (name != "id", name))
        }
        lines = ",\n".join(f"    {json.dumps(name)}: {json.dumps(schema)}" for name, schema in fields.items())
        text = f'{{\n  "$comment": "{CREDIT}",\n  "properties": {{\n{lines}\n  }}\n}}\n'
        (SCHEMAS / f"{kind}.json").write_text(text)


if __name__ == "__main__":
    main()
