"""The oldest supported ClickHouse. Its wheel cannot listen, so statements reach it by a pipe and blocks by a file."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from clickhouse_driver.util.escape import escape_params
from clickhouse_driver.varint import write_varint
from clickhouse_driver.writer import write_binary_str

from integration_tests.harness import ROOT

PYTHON = ROOT / ".venvs" / "oldest-clickhouse" / "bin" / "python"  # `make test` installs it


class OldestClickHouse:
    def __init__(self, process, folder):
        self._process, self._block_path = process, folder / "block.native"

    def query(self, statement):
        print(json.dumps(statement), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        assert "error" not in answer, f"{statement}\n{answer['error']}"
        return [tuple(row) for row in answer["rows"]]

    def execute(self, client, statement, params=None, settings=None):
        """In place of the driver's method. Unlike a server, SET refuses a setting that it does not know."""
        if isinstance(params, dict):
            statement %= escape_params(params, None)
        elif params:
            _write_native(*params, self._block_path)
            statement = f"{statement.removesuffix('VALUES')} FROM INFILE '{self._block_path}' FORMAT Native"
        settings = client.settings | (settings or {})
        self.query("SET " + ", ".join(f"{name} = {value!r}" for name, value in settings.items()))
        rows = self.query(statement)
        self.query("SET " + ", ".join(f"{name} = DEFAULT" for name in settings))
        return rows


@contextmanager
def oldest_clickhouse(folder):
    words = [PYTHON, "-P", Path(__file__).with_name("oldest_session.py"), folder / "data"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder) as process:
        yield OldestClickHouse(process, folder)


def _write_native(block, path):
    with path.open("wb") as file:
        write_varint(len(block.columns), file)
        write_varint(block.rows, file)
        for name, column in block.columns.items():
            write_binary_str(name, file)
            write_binary_str(column.type, file)
            for part in column.parts:
                file.writelines(part)
