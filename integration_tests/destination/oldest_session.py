"""Run by the environment that holds the oldest ClickHouse: one statement in and one answer out, as lines of JSON."""

import json
import sys

from chdb.session import Session

session = Session(sys.argv[1])
for line in sys.stdin:
    try:
        result = session.query(json.loads(line), "JSONCompactEachRow")
        answer = {"rows": [json.loads(row) for row in result.bytes().splitlines()]}
    except RuntimeError as error:
        answer = {"error": str(error)}
    print(json.dumps(answer), flush=True)
session.close()
