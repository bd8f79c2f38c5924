# yaml-language-server: $schema=../harness/scenario.schema.json
name: notes do not outlive the server
server: notes
steps:
  - call: save_note
    with: {title: fleeting, body: gone soon}
  - restart: true
  - call: list_notes
    expect: {text: No notes yet.}
