#!/usr/bin/env bash
# Installs real MCP servers for the opt-in tests. Needs npm and python3.
#
#   install.sh            the starred rows of packages.txt
#   install.sh NAME...    these rows
#
# They go to $MCP_CHECK_SERVERS, by default target/servers. A row is installed again only when its pins change.
set -euo pipefail
shopt -s nullglob

here=$(cd "$(dirname "$0")" && pwd)
root=${MCP_CHECK_SERVERS:-$here/../../target/servers}
mkdir -p "$root"
cd "$root"

install_npm() {
    local folder=$1
    shift
    mkdir "$folder"
    echo '{"private": true, "type": "module"}' >"$folder/package.json"
    npm install --prefix "$folder" --save-exact --ignore-scripts --no-audit --no-fund --loglevel=error "$@"
}

install_pip() {
    local folder=$1
    shift
    (
        flock 8
        [[ -x .uv/bin/uv ]] || python3 -m pip install --quiet --target .uv uv
    ) 8>.uv.lock
    .uv/bin/uv venv --quiet --python python3 "$folder"
    # Without bytecode, the first start of a Python server takes seconds.
    .uv/bin/uv pip install --quiet --compile-bytecode --python "$folder" "$@"
}

install_row() {
    local row name installer pins
    row=$(awk -v name="$1" '/^[*-] / && $2 == name' "$here/packages.txt")
    [[ $row ]] || { echo "packages.txt has no row named $1" >&2; exit 2; }
    read -r _ name installer pins <<<"$row"
    (
        # Tests that run side by side may ask for the same row.
        flock 9
        if [[ $(cat "$name/.pins" 2>/dev/null) != "$pins" ]]; then
            echo "installing $name" >&2
            rm -rf "${name:?}"
            read -ra packages <<<"$pins"
            "install_$installer" "$name" "${packages[@]}" >&2
            echo "$pins" >"$name/.pins"
        fi
        # Our own servers go beside their packages, where Node looks for imports.
        for script in "$here/$name"/*.{mjs,py}; do
            cmp -s "$script" "$name/${script##*/}" || cp "$script" "$name/"
        done
    ) 9>".$name.lock"
}

names=("$@")
((${#names[@]})) || mapfile -t names < <(awk '$1 == "*" { print $2 }' "$here/packages.txt")
for name in "${names[@]}"; do
    install_row "$name"
done
