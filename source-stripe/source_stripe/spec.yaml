documentationUrl: https://docs.stripe.com/keys
connectionSpecification:
  $schema: http://json-schema.org/draft-07/schema#
  title: Stripe (Headrace)
  type: object
  additionalProperties: true
  required: [client_secret]
  groups:
    - {id: account, title: Account}
    - {id: advanced, title: Advanced}
  properties:
    client_secret:
      title: API key
      description: >-
        A restricted key (rk_...) with read access to Events and to each resource that you sync, or a secret key
        (sk_...). A publishable key (pk_...) cannot read anything.
      type: string
      airbyte_secret: true
      group: account
      order: 0
    account_id:
      title: Account ID
      description: Only for a Connect platform that reads one of its connected accounts. Otherwise leave it empty.
      type: string
      pattern: ^(acct_[A-Za-z0-9_]+)?$
      pattern_descriptor: acct_...
      always_show: true
      group: account
      order: 1
    start_date:
      title: Start date
      description: Objects created before this time (UTC) are not listed. Left empty, everything is read.
      type: string
      examples: ["2024-03-01", "2024-03-01T14:00:00Z"]
      always_show: true
      group: account
      order: 2
    api_url:
      title: API address
      description: A proxy to use in place of Stripe's own address. A scheme and a host only.
      type: string
      examples: ["https://stripe-proxy.example.com"]
      group: advanced
      order: 9
