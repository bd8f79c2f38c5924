# yaml-language-server: $schema=../harness/scenario.schema.json
name: the server outlasts what it does not understand
server: notes
steps:
  - request: no/such/method
    expect: {code: -32601}
  - notify: notifications/no_such_event
    with: {why: to see that it is ignored}
  - raw: "this is not JSON"
  - raw: {hex: 7b 0a}
  - request: ping
    era: legacy
  - request: server/discover
    era: modern
    expect: {$.supportedVersions: {contains: "2026-07-28"}}
