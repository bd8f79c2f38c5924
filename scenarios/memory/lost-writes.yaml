# yaml-language-server: $schema=../../harness/scenario.schema.json
# Fails on @modelcontextprotocol/server-memory 2026.8.31: each call reads the file, adds its
# entity and writes the file back, so all report success and only one is kept.
name: parallel writes are all kept
server: memory-server
env:
  MEMORY_FILE_PATH: "{{tmp}}/memory.jsonl"
steps:
  - parallel:
      - {call: create_entities, with: {entities: [{name: a, entityType: letter, observations: []}]}}
      - {call: create_entities, with: {entities: [{name: b, entityType: letter, observations: []}]}}
      - {call: create_entities, with: {entities: [{name: c, entityType: letter, observations: []}]}}
      - {call: create_entities, with: {entities: [{name: d, entityType: letter, observations: []}]}}
      - {call: create_entities, with: {entities: [{name: e, entityType: letter, observations: []}]}}
  - call: read_graph
    expect:
      json.entities[*].name: {length: 5}
