"""The bug that the audit must catch: passes its input on, and echoes each state at once to the given descriptor."""

import json
import os
import sys

with os.fdopen(int(sys.argv[1]), "w") as echoes:
    for line in sys.stdin.buffer:
        if (message := json.loads(line))["type"] == "STATE":
            message["state"]["destinationStats"] = {"recordCount": 0}
            print(json.dumps(message), file=echoes, flush=True)
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
