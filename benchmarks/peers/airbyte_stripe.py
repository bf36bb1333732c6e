"""Starts airbyte-source-stripe against a fake: `airbyte_stripe.py URL read ...`."""

import sys

from source_stripe import SourceStripe
from source_stripe.run import run

if __name__ == "__main__":
    url, read_manifest = sys.argv.pop(1), SourceStripe._read_and_parse_yaml_file

    def redirected(source: SourceStripe, path: str) -> dict:
        manifest = read_manifest(source, path)
        manifest["definitions"]["base_requester"]["url_base"] = f"{url}/v1"
        return manifest

    SourceStripe._read_and_parse_yaml_file = redirected
    run()
