# Run with: .venv/bin/pytest destination-clickhouse/test_acceptance.py
# The suite always runs locally. It also runs live, with the settings in secrets/config.json, if that file exists.
connector_image: headrace/destination-clickhouse:0.1.0
test_strictness_level: high
acceptance_tests:
  spec:
    tests:
      - config_path: secrets/config.json
  connection:
    tests:
      - config_path: secrets/config.json
        status: succeed
