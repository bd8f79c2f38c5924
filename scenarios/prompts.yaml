# yaml-language-server: $schema=../harness/scenario.schema.json
name: prompts and resources
server: notes
steps:
  - call: save_note
    with:
      title: trip
      body: |
        Book the train.
        Pack the tent.
  - prompt: summarize_note
    with: {title: trip}
    snapshot: true
  - complete: {prompt: summarize_note, argument: title, value: tr}
    expect: {$.completion.values: [trip]}
  - complete: {template: "notes://notes/{title}", argument: title, value: x}
    expect: {$.completion.values: []}
  - read: notes://help
    snapshot: help
  - list: resources
    snapshot: true
  - call: delete_note
    with: {title: trip}
    answers: {elicitation: {content: {confirm: true}}}
