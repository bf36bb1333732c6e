"""TLS, and ports that speak something else."""

import pytest

from integration_tests.destination.certificates import Authority
from integration_tests.destination.protocol import stream, write
from integration_tests.destination.proxy import Proxy, hang_up, noise
from integration_tests.harness import run

AUTHORITY = Authority()
TLS = {"host": "localhost", "tls": True, "ca_certificate": AUTHORITY.pem}
USE_NATIVE = "Set `port` to the native port: usually 9440 with TLS, 9000 without."


def check(db, **settings):
    """Each of these verdicts comes at the first attempt."""
    output = run("destination-clickhouse", "check", config=db.config | settings)
    assert "Trying again" not in output.logs
    return output.verdict()


def with_tls(port, *mishaps, name="localhost"):
    return Proxy(port, *mishaps, tls=AUTHORITY.server(name))


@pytest.fixture
def http_port(db):
    return db.value("SELECT getServerPort('http_port')")


def test_rows_arrive_over_tls_with_a_private_authority(db):
    pasted = TLS | {"ca_certificate": "  " + AUTHORITY.pem.replace("\n", "\r\n  ")}
    with with_tls(db.config["port"], hang_up) as proxy:
        write(db, stream(), noise(3000), port=proxy.port, **pasted).succeeded()
    assert db.value("SELECT count() FROM things") == 3000


@pytest.mark.parametrize("trusted", [None, Authority().pem], ids=["the system's", "another"])
def test_a_certificate_from_an_unknown_authority_is_refused(db, trusted):
    with with_tls(db.config["port"]) as proxy:
        verdict = check(db, port=proxy.port, **TLS | {"ca_certificate": trusted})
    assert "cannot be trusted: unable to get local issuer certificate" in verdict


def test_a_certificate_for_another_name_is_refused(db):
    with with_tls(db.config["port"], name="other.test") as proxy:
        assert "cannot be trusted: Hostname mismatch" in check(db, port=proxy.port, **TLS)


def test_tls_against_a_plain_port(db, http_port):
    assert "does not speak TLS on that port" in check(db, tls=True)
    assert "does not speak TLS on that port" in check(db, tls=True, port=http_port)


def test_no_tls_against_a_tls_port(db):
    with with_tls(db.config["port"]) as proxy:
        assert check(db, port=proxy.port).endswith("expects TLS on that port. Set `tls` to true.")


def test_an_http_port(db, http_port):
    assert check(db, port=http_port).endswith(f"in HTTP or another protocol, not in its native one. {USE_NATIVE}")


def test_an_https_port(db, http_port):
    with with_tls(http_port) as proxy:
        assert check(db, port=proxy.port, **TLS).endswith(f"not in its native one. {USE_NATIVE}")


def test_a_url_as_host(db):
    assert "must be a host name alone" in check(db, host=f"https://localhost:{db.config['port']}")


def test_settings_copied_from_airbytes_destination(db, http_port):
    copied = {"tls": None, "protocol": "http", "tunnel_method": {"tunnel_method": "NO_TUNNEL"}}
    assert USE_NATIVE in check(db, port=str(http_port), **copied)
    assert check(db, port=str(db.config["port"]), **copied | {"tls": False}) is None
