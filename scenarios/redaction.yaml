# yaml-language-server: $schema=../harness/scenario.schema.json
name: what varies is redacted
server: notes
redact:
  - regex: 'order (\d+)'
steps:
  - call: save_note
    with:
      title: receipt
      body: '{"saved_in": "{{tmp}}/receipts", "text": "order 4711", "took_ms": 12}'
  - call: read_note
    with: {title: receipt}
    snapshot: true
    redact: json.took_ms
  - call: delete_note
    with: {title: receipt}
    answers: {elicitation: {content: {confirm: true}}}
