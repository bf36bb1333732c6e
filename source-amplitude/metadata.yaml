metadataSpecVersion: "1.0"
data:
  name: Amplitude (Headrace)
  definitionId: 35f46b2b-1dd7-429c-9ce7-5df9ead17146
  connectorType: source
  connectorSubtype: api
  dockerRepository: headrace/source-amplitude
  dockerImageTag: 0.1.0
  license: MIT
  tags: ["language:python"]
  suggestedStreams:
    streams:
      - annotations
      - cohorts
      - events_list
      - events
      - active_users
      - average_session_length
