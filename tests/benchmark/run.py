"""Times mcp-check, its rivals and a raw pipe on the same servers, and prints Markdown tables.

    cargo build --release && tests/servers/install.sh node py2 rivals
    python3 tests/benchmark/run.py [throughput] [check] [commands] [memory] [growth]
"""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "target/release"
INSTALLED = Path(os.environ.get("MCP_CHECK_SERVERS", ROOT / "target/servers"))
US, RAW_PIPE, NOTES = BUILT / "mcp-check", BUILT / "raw-pipe", BUILT / "reference-server"
TOOLPROOF, MCP_ASSERT = INSTALLED / "rivals/bin/toolproof", INSTALLED / "rivals/bin/mcp-assert"
STDLIB = [sys.executable, ROOT / "tests/benchmark/stdlib_server.py"]
# Each with a tool that takes `text`, and the cases per tool that keep mcp-assert busy for a second or two.
SERVERS = {
    "Rust (rmcp)": ([NOTES], "word_count", 3000),
    "Python, stdlib": (STDLIB, "echo", 5000),
    "Python SDK 2": ([INSTALLED / "py2/bin/python", INSTALLED / "py2/py2.py"], "echo", 2000),
    "TypeScript SDK 1": (["node", INSTALLED / "node/ts1.mjs"], "echo", 8000),
}
REPEATS = 3
PATIENCE = 120


@dataclass
class Run:
    seconds: float
    output: str


def run_once(command):
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.DEVNULL)
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        process.wait()
        watchdog.cancel()
        seconds = time.perf_counter() - started
        output.seek(0)
        return Run(seconds, output.read())


def run(*command):
    """The run with the median time."""
    return sorted((run_once(command) for _ in range(REPEATS)), key=lambda done: done.seconds)[REPEATS // 2]


def peak_megabytes(*command):
    """Of the checker alone: rusage would count the server too."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = max([peak] + [int(line.split()[1]) for line in lines if line.startswith("VmHWM")])
        time.sleep(0.002)
    return peak / 1024


def calls(done):
    """Of tools, prompts and resources, with generated arguments."""
    checked = json.loads(done.output)["servers"][0]["checked"]
    return next(int(part["detail"].split()[0]) for part in checked if part["what"] == "inputs")


def table(*header):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def line(command):
    """For mcp-assert, which stalls once a server's log fills the pipe."""
    script = Path("quiet-server").resolve()
    script.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, command))} 2>/dev/null\n")
    script.chmod(0o755)
    return script


def throughput():
    table("Calls a second", "mcp-check fuzz", "mcp-assert fuzz", "toolproof fuzz", "Raw pipe, one at a time", "Raw pipe, 64 in flight")
    for name, (server, tool, cases) in SERVERS.items():
        ours = run(US, "fuzz", "--time", "5s", "--seed", "1", "--format", "json", *server)
        rival = run(MCP_ASSERT, "fuzz", "--server", line(server), "--runs", str(cases), "--seed", "1", "--json")
        rival_calls = sum(tool["runs"] for tool in json.loads(rival.output)["tools"])
        slow = run(TOOLPROOF, "fuzz", "--seed", "1", "--", *server)
        slow_calls = sum(int(text.split("│")[3]) for text in slow.output.splitlines() if text.startswith(("│ PASS", "│ FAIL")))
        limits = [statistics.median(int(run_once([RAW_PIPE, window, "2", tool, *server]).output) for _ in range(REPEATS)) for window in ("1", "64")]
        rates = [calls(ours) / ours.seconds, rival_calls / rival.seconds, slow_calls / slow.seconds, *limits]
        row(name, *(f"{rate:,.0f}" for rate in rates))


def check():
    table("Seconds", "mcp-check", "toolproof fuzz", "mcp-assert fuzz", "One start and exit")
    for name, (server, tool, _) in SERVERS.items():
        ours = run(US, "--format", "json", *server)
        others = [run(TOOLPROOF, "fuzz", "--seed", "1", "--", *server), run(MCP_ASSERT, "fuzz", "--server", line(server))]
        others.append(run(RAW_PIPE, "1", "0", tool, *server))
        row(name, f"{ours.seconds:.3f} ({calls(ours)} calls)", *(f"{other.seconds:.3f}" for other in others))


@contextmanager
def notes_over_http():
    with subprocess.Popen([NOTES, "--http", "0"], stderr=subprocess.PIPE, text=True) as server:
        url = server.stderr.readline().split()[-1]
        with subprocess.Popen(["cat"], stdin=server.stderr, stdout=subprocess.DEVNULL):
            try:
                yield url
            finally:
                server.kill()


def commands():
    table("Milliseconds, on the notes server", "stdio", "HTTP")
    project = ["--scenarios", ROOT / "scenarios", "--snapshots", ROOT / "snapshots"]
    with notes_over_http() as url:
        started = ["--url", "http://127.0.0.1:38517/mcp", "--", NOTES, "--http", "38517"]
        for name, words, over_http in [
            ("The bare command", ["--allow", "*"], [url]),
            ("`test`, the scenarios of this repository", ["test", *project], started),
            ("`list`", ["list"], [url]),
            ("`call`", ["call", "word_count", "text=a b", "--"], [url]),
            ("`fuzz --cases 5000`", ["fuzz", "--cases", "5000", "--seed", "1", "--allow", "*"], [url]),
        ]:
            row(name, *(f"{run(US, *words, *server).seconds * 1000:.0f}" for server in ([NOTES], over_http)))


def memory():
    table("Peak memory", "MB")
    row("The bare command", f"{peak_megabytes(US, *STDLIB):.0f}")
    for cases in (100_000, 1_000_000):
        row(f"`fuzz`, {cases:,} calls", f"{peak_megabytes(US, 'fuzz', '--cases', str(cases), '--time', '10m', *STDLIB):.0f}")


def growth():
    table("Input", "Seconds", "Peak MB")

    def measure(name, *command):
        row(name, f"{run(US, *command).seconds:.2f}", f"{peak_megabytes(US, *command):.0f}")

    for tools in (100, 1000, 10_000):
        measure(f"{tools:,} tools", *STDLIB, str(tools))
    for count in (100, 1000):
        shutil.rmtree("many", ignore_errors=True)
        os.mkdir("many")
        for number in range(count):
            step = {"call": "save_note", "with": {"title": f"t{number}", "body": "b"}, "expect": {"text": f"Saved: t{number}"}}
            Path(f"many/{number}.json").write_text(json.dumps({"name": f"scenario {number}", "steps": [step]}))
        measure(f"{count:,} scenarios", "test", "--scenarios", "many", NOTES)
    for megabytes in (1, 10):
        measure(f"{megabytes} MB answers", *STDLIB, "6", str(megabytes * 10**6))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, check, commands, memory, growth)}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or parts:
            parts[name]()
