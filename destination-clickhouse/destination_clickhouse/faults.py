"""Sorts ClickHouse's errors into those worth waiting out and those that need the user, with advice."""

import re
import socket
import ssl
from dataclasses import dataclass

from clickhouse_driver import errors

from connector_kit.errors import ConfigError, Failure
from connector_kit.retry import Patience
from destination_clickhouse.settings import Settings

NOT_THERE = Patience(total=10, longest=4)  # a server that has never answered is most likely misnamed
RESTART = Patience(total=60, longest=5)
SILENT = Patience(total=300)
BUSY = Patience(total=900)  # also the longest that an idle Cloud service takes to wake

_PASSING = {
    3: "the connection was cut",
    32: "the connection was cut",
    159: "a statement timed out",
    202: "it is running too many queries",
    209: "a connection timed out",
    210: "a connection between its hosts failed",
    236: "it is shutting down",
    242: "the table is read-only for now",
    252: "the table has too many parts",
    279: "a shard does not answer",
    285: "too few replicas are alive",
    319: "the outcome of an insert is unknown",
    394: "the statement was cancelled",
    473: "a lock timed out",
    517: "a replica is behind",
    745: "it is overloaded",
    999: "Keeper is unavailable",
}
_MEMORY_LIMIT = 241
_ACCESS_DENIED = 497
_BAD_CREDENTIALS = (192, 193, 194, 195, 516)
_ADVICE = {
    48: "If the database's engine is Ordinary, use a database with the engine Atomic.",
    60: "A table was dropped during the sync. The next sync creates it again.",
    81: "The database was dropped during the sync. The next sync creates it again.",
    164: "This user is read-only. Give it a profile with readonly = 0.",
    243: "Its disk is full. Free some space.",
    452: "The user's profile forbids a setting that this destination needs. Lift that constraint.",
}


@dataclass(frozen=True)
class Passing:
    """A fault that may go away by itself."""

    reason: str
    patience: Patience


class Unreachable(Exception):
    """No connection could be opened. Not an OSError, or the driver would swallow its cause."""


FAULTS = (errors.Error, Unreachable, OSError, EOFError)


def judge(error: Exception, settings: Settings, *, has_answered: bool, has_rows: bool) -> Passing | Failure:
    """`has_rows`: the statement carried rows, which the server's text may quote, so that text is withheld."""
    if isinstance(error, errors.ServerException):
        return _judge_answer(error, settings, has_rows)
    cause = error.__cause__ if isinstance(error, Unreachable) else error
    if not has_answered and (mistake := _mistake(cause, settings)):
        return ConfigError(f"ClickHouse at {settings.address} {mistake}")
    is_cloud = settings.host.endswith(".clickhouse.cloud")
    if isinstance(cause, TimeoutError | errors.SocketTimeoutError):
        return Passing("no answer in time", BUSY if is_cloud else SILENT)
    if isinstance(cause, socket.gaierror):
        return Passing("its name is unknown", RESTART if has_answered else NOT_THERE)
    if isinstance(cause, ConnectionRefusedError) and not has_answered:
        return Passing("the connection was refused", NOT_THERE)
    return Passing("the connection failed", BUSY if is_cloud else RESTART)


def _mistake(cause: BaseException | None, settings: Settings) -> str | None:
    native = "Set `port` to the native port: usually 9440 with TLS, 9000 without."
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"has a certificate that cannot be trusted: {cause.verify_message}. "
            "Use the host name that it was issued for, and give a private CA in `ca_certificate`."
        )
    if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
        return f"does not speak TLS. {native} Or set `tls` to false, if the network is trusted."
    if isinstance(cause, errors.UnexpectedPacketFromServerError | errors.UnknownPacketFromServerError):
        return f"answers on that port in HTTP or another protocol, not in its native one. {native}"
    return None


def _judge_answer(error: errors.ServerException, settings: Settings, has_rows: bool) -> Passing | Failure:
    subject = f"ClickHouse at {settings.address}"
    text = error.message.partition("Stack trace")[0].removeprefix("DB::Exception: ").strip()
    if error.code in _PASSING:
        return Passing(_PASSING[error.code], BUSY)
    if error.code == _MEMORY_LIMIT:
        return Passing("it is out of memory", RESTART)
    if error.code in _BAD_CREDENTIALS:
        return ConfigError(
            f"{subject} refused the user `{settings.username}`. Check `username` and `password`, "
            "and that this user may connect from here."
        )
    if error.code == _ACCESS_DENIED and (grant := re.search(r"have the grant (.+?)\.(?: \(|\s|$)", text)):
        privilege = re.sub(r"\([^)]*\)", "", grant[1])
        return ConfigError(
            f"{subject} denies the user `{settings.username}` a right that a sync needs. "
            f"Have an administrator run: GRANT {privilege} TO `{settings.username}`"
        )
    said = "" if has_rows else f": {text[:500].rstrip('.')}"
    advice = _ADVICE.get(error.code, "Its own log has the details.")
    kind = ConfigError if error.code in (_ACCESS_DENIED, 164, 452) else Failure
    return kind(f"{subject} refused {'rows' if has_rows else 'a statement'} with code {error.code}{said}. {advice}")
