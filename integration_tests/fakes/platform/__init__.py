"""A stand-in for the Airbyte platform: what it does to catalogs, messages and states between two connectors.

    connection = Connection(source, destination, [Selection(discovered, "incremental", "append_dedup")])
    job = connection.sync()  # or reset(), or refresh()

It follows Airbyte's documentation and source code, and has never been compared with a running platform.
Its flags have their defaults, so a full refresh never resumes, except that a wrong record count fails an
attempt. The source runs to its end before the destination starts, and no wait is really waited.
"""

from integration_tests.fakes.platform.catalog import Naming, Selection
from integration_tests.fakes.platform.connection import Connection, Job, Refused, installed

__all__ = ["Connection", "Job", "Naming", "Refused", "Selection", "installed"]
