# yaml-language-server: $schema=../harness/scenario.schema.json
name: parallel saves are all kept
server: notes
answers: {elicitation: {content: {confirm: true}}}
steps:
  - parallel:
      - {call: save_note, with: {title: a, body: "1"}}
      - {call: save_note, with: {title: b, body: "2"}}
      - {call: save_note, with: {title: c, body: "3"}}
  - call: search_notes
    with: {query: a}
    cancel: true
  - call: list_notes
    expect: {json.titles: [a, b, c]}
  - parallel:
      - {call: delete_note, with: {title: a}}
      - {call: delete_note, with: {title: b}}
      - {call: delete_note, with: {title: c}}
