import pytest

# Here, since the connectors' test_acceptance.py lie outside the reach of conftest.py.
pytest.register_assert_rewrite("integration_tests.airbyte.acceptance", "integration_tests.harness")
