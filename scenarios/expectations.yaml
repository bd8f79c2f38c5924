# yaml-language-server: $schema=../harness/scenario.schema.json
name: words are counted
description: Each way to say what an answer should be.
server: notes
steps:
  - call: word_count
    with: {text: one two three}
    expect:
      text: {regex: '"words":\s*3'}
      json: {equals: {words: 3}}
      json.words: {min: 1, max: 3}
      result: {subset: {structuredContent: {words: 3}}}
      $.content: {length: 1}
      $.content[*].type: [text]
      $.content[1]: {exists: false}
      within: 30s
    capture:
      count: $.structuredContent.words
      digits: {regex: '(\d+)'}
  - call: word_count
    with: {text: "{{digits}} is {{count}}"}
    # A variable on its own keeps its type, so this is the number 3.
    expect: {json.words: "{{count}}"}
  - list: tools
    expect:
      $.tools: {contains: {name: word_count, annotations: {readOnlyHint: true}}}
      $.tools[*].name: {not: {contains: erase_everything}}
---
name: mistakes are refused
server: notes
steps:
  - call: read_note
    with: {title: nowhere}
    expect: {error: true}
  - call: no_such_tool
    expect: {code: -32602}
  # The code for a missing resource changed with 2026-07-28.
  - read: notes://notes/nowhere
    expect: {code: {one_of: [-32002, -32602]}}
  - call: word_count
    with: {text: 7}
    expect: any
