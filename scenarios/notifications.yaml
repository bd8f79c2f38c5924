# yaml-language-server: $schema=../harness/scenario.schema.json
name: changes, logs and progress are announced
server: notes
answers: {elicitation: {content: {confirm: true}}}
steps:
  - call: save_note
    with: {title: plan, body: first}
  - wait: notifications/resources/list_changed
  - wait: notifications/message
    expect: {$.level: info}
  - subscribe: notes://notes/plan
  - call: save_note
    with: {title: plan, body: second}
  - wait: notifications/resources/updated
    expect: {$.uri: "notes://notes/plan"}
  - call: search_notes
    with: {query: second}
  - wait: notifications/progress
    with: {progress: 1}
    expect: {$.total: 1}
  - call: delete_note
    with: {title: plan}
