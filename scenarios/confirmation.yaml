# yaml-language-server: $schema=../harness/scenario.schema.json
name: a note is deleted only if the user agrees
server: notes
answers:
  elicitation: decline
steps:
  - call: save_note
    with: {title: draft, body: to be deleted}
  - call: delete_note
    with: &draft {title: draft}
    expect: {text: "Kept: draft"}
  - call: delete_note
    with: *draft
    answers:
      elicitation: {action: accept, content: {confirm: true}}
    expect: {text: "Deleted: draft"}
  - call: read_note
    with: *draft
    expect: {error: true}
