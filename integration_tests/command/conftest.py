import pytest

from integration_tests.command.scripted import Scripted


@pytest.fixture
def shop(tmp_path, db):
    return Scripted(tmp_path, db.config)
