import pytest

from connector_kit.errors import ConfigError
from destination_clickhouse.destination import DestinationClickhouse
from destination_clickhouse.settings import read_settings

TUNNEL = {"tunnel_method": "SSH_KEY_AUTH", "tunnel_host": "jump.test", "tunnel_user": "ada", "ssh_key": "key-text"}


def read(**config):
    return read_settings(DestinationClickhouse().configure({"host": "db.test"} | config))


@pytest.mark.parametrize(
    ("config", "address"),
    [
        ({}, "db.test:9440"),
        ({"tls": False}, "db.test:9000"),
        ({"port": "9441", "protocol": "https"}, "db.test:9441"),
        ({"host": " [::1] "}, "[::1]:9440"),
    ],
)
def test_address(config, address):
    assert read(**config).address == address


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({"host": "https://ada:hunter2@db.test"}, "`host` must be a host name alone"),
        ({"host": "db.test:9440"}, "put the port in `port`"),
        ({"port": "8443", "protocol": "https"}, "Remove `protocol`, and set `port` to the native port: usually 9440."),
        ({"port": "8123", "protocol": "http"}, "usually 9000 and `tls` to false."),
        ({"ca_certificate": "hunter2"}, "`ca_certificate` is not a certificate"),
        ({"tunnel_method": TUNNEL | {"tunnel_host": "ada@jump.test"}}, "`tunnel_host` must be a host name alone"),
        ({"tunnel_method": TUNNEL | {"host_key": "hunter2"}}, "`host_key` is neither a public key"),
        ({"tunnel_method": TUNNEL | {"tunnel_method": "SSH_PASSWORD_AUTH"}}, "tunnel_user_password` is missing"),
    ],
)
def test_a_mistake_gets_advice_and_is_not_quoted(config, advice):
    with pytest.raises(ConfigError) as caught:
        read(**config)
    assert advice in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_only_the_chosen_login_is_used_and_secrets_are_not_shown():
    method = TUNNEL | {"tunnel_method": "SSH_PASSWORD_AUTH", "tunnel_user_password": "hunter2"}
    settings = read(password="hunter2", tunnel_method=method)
    assert (settings.tunnel.address, settings.tunnel.private_key) == ("jump.test:22", None)
    assert "hunter2" not in repr(settings)
