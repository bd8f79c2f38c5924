# yaml-language-server: $schema=../harness/scenario.schema.json
name: a saved note can be read back
server: notes
steps:
  - call: save_note
    with: {title: groceries, body: milk and bread}
    expect: {text: "Saved: groceries"}
  - call: list_notes
    capture: {first: "$.structuredContent.titles[0]"}
    snapshot: true
  - read: "notes://notes/{{first}}"
    expect: {text: {contains: milk}}
  - call: save_note
    with: {title: "", body: x}
    expect: {error: {contains: title}}
  # A server behind a URL is not started afresh, so each scenario here removes its notes.
  - call: delete_note
    with: {title: groceries}
    answers: {elicitation: {content: {confirm: true}}}
