#!/usr/bin/env bash
# Packs an mcp-check binary that was built for this machine as an npm tarball, and prints its path.
#
#   npm-pack.sh BINARY [FOLDER]    the default folder is dist
#
# The package's command is the binary itself: no launcher, no install script and no download.
set -euo pipefail

binary=${1:?usage: npm-pack.sh BINARY [FOLDER]}
folder=${2:-dist}
repository=$(dirname "$0")/..
version=$("$binary" --version)
version=${version#mcp-check }
os=$(node --print process.platform)
cpu=$(node --print process.arch)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/bin" "$folder"
cp "$binary" "$stage/bin/mcp-check"
cp "$repository"/{README.md,LICENSE-*} "$stage"
cat >"$stage/package.json" <<JSON
{
  "name": "mcp-check-harness",
  "version": "$version",
  "description": "Test and conformance harness for MCP servers",
  "license": "MIT OR Apache-2.0",
  "bin": {"mcp-check": "bin/mcp-check"},
  "os": ["$os"],
  "cpu": ["$cpu"]
}
JSON

packed=$(cd "$stage" && npm pack --loglevel=error)
tarball=$folder/mcp-check-harness-$version-$os-$cpu.tgz
mv "$stage/$packed" "$tarball"
echo "$tarball"
