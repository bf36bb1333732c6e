metadataSpecVersion: "1.0"
data:
  name: ClickHouse (Headrace)
  definitionId: ca28131a-9169-4620-89ff-f8bcc9821573
  connectorType: destination
  connectorSubtype: database
  dockerRepository: headrace/destination-clickhouse
  dockerImageTag: 0.1.0
  license: MIT
  tags: ["language:python"]
  supportsRefreshes: true
