"""The tables in the connectors' READMEs keep in step with the code."""

import re

import pytest

from integration_tests.harness import ROOT, discover, run


def first_column(connector, heading):
    section = (ROOT / connector / "README.md").read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return {
        name for cell in re.findall(r"^\| (`.+?) \|", section, re.MULTILINE) for name in re.findall(r"`(.+?)`", cell)
    }


@pytest.mark.parametrize("connector", ["destination-clickhouse", "source-amplitude", "source-stripe"])
def test_every_setting_is_documented(connector):
    [spec] = run(connector, "spec").of_type("SPEC", "spec")

    assert first_column(connector, "Settings") == set(spec["connectionSpecification"]["properties"])


@pytest.mark.parametrize("connector", ["source-amplitude", "source-stripe"])
def test_every_stream_is_documented(connector):
    assert first_column(connector, "Streams") == set(discover(connector))
