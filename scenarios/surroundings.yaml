# yaml-language-server: $schema=../harness/scenario.schema.json
# The notes server reads no files, so this only shows how a scenario sets up its server.
name: a server in surroundings of its own
server: notes
sandbox: auto
env:
  DATA_DIR: "{{tmp}}/data"
files:
  data/greeting.txt: hello
  data/poem.txt: {from: fixtures/poem.txt}
answers:
  roots: ["file://{{tmp}}/data"]
  sampling: A short summary.
steps:
  - call: word_count
    with: {text: "{{env.PATH}}"}
    expect: {json.words: {min: 1}}
