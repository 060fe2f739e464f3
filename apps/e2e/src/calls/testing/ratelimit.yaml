domain: edge
descriptors:
  - key: remote_address
    rate_limit:
      unit: day
      requests_per_unit: 3
  - key: remote_address
    value: 192.0.2.66
    rate_limit:
      unit: DAY
      requests_per_unit: 0
  - key: remote_address
    value: 10.0.0.1
  - key: tier
    value: 007
    descriptors:
      - key: user
        shadow_mode: true
        rate_limit:
          name: Agents
          unit: second
          requests_per_unit: 1
          replaces:
            - name: other
  - key: path
    value: /files/*
    share_threshold: true
    rate_limit:
      unit: week
      requests_per_unit: 1000
