"""A correct server on the standard library alone, so fast that it shows a checker's own cost.

    stdlib_server.py [TOOLS [ANSWER_BYTES]]

TOOLS pads the list with copies of `echo`. ANSWER_BYTES adds a resource of that size.
"""

import json
import sys

REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}
TEXT = {"type": "string", "maxLength": 10000}
NUMBER = {"type": "integer", "minimum": -(10**9), "maximum": 10**9}
TOOLS = {
    "echo": ({"text": TEXT}, lambda text: text),
    "add": ({"a": NUMBER, "b": NUMBER}, lambda a, b: a + b),
    "word_count": ({"text": TEXT}, lambda text: len(text.split())),
    "shout": ({"text": TEXT, "loud": {"type": "boolean"}}, lambda text, loud: text.upper() if loud else text),
    "count": ({"items": {"type": "array", "items": {"type": "string"}}}, lambda items: len(items)),
    "half": ({"n": NUMBER}, lambda n: n // 2),
}
tool_count = int(sys.argv[1]) if len(sys.argv) > 1 else len(TOOLS)
answer_bytes = int(sys.argv[2]) if len(sys.argv) > 2 else 0
TOOLS.update({f"echo_{number}": TOOLS["echo"] for number in range(len(TOOLS), tool_count)})


class RefusalError(Exception):
    pass


def fits(value, schema):
    if type(value) is not TYPES[schema["type"]]:
        return False
    if schema is NUMBER:
        return schema["minimum"] <= value <= schema["maximum"]
    if schema is TEXT:
        return len(value) <= schema["maxLength"]
    return "items" not in schema or all(fits(item, schema["items"]) for item in value)


def call(params):
    name, arguments = params.get("name"), params.get("arguments", {})
    if not isinstance(name, str) or name not in TOOLS or not isinstance(arguments, dict):
        raise RefusalError(-32602, "Unknown tool")
    properties, function = TOOLS[name]
    for key, schema in properties.items():
        if not fits(arguments.get(key), schema):
            return {"content": [{"type": "text", "text": f"{key} is not valid"}], "isError": True}
    return {"content": [{"type": "text", "text": f"= {function(*map(arguments.get, properties))}"}]}


def definition(name, properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": f"Runs {name}.", "inputSchema": schema, "annotations": {"readOnlyHint": True}}


def serve(method, params):
    if method == "tools/call":
        return call(params)
    if method == "ping":
        return {}
    if method == "initialize":
        asked = params.get("protocolVersion")
        return {
            "protocolVersion": asked if asked in REVISIONS else REVISIONS[-1],
            "capabilities": {"tools": {}, "resources": {}} if answer_bytes else {"tools": {}},
            "serverInfo": {"name": "stdlib", "version": "1.0.0"},
        }
    if "cursor" in params:
        raise RefusalError(-32602, "Unknown cursor")
    if method == "tools/list":
        return {"tools": [definition(name, properties) for name, (properties, _) in TOOLS.items()]}
    if answer_bytes and method == "resources/list":
        return {"resources": [{"uri": "data://large", "name": "large"}]}
    if answer_bytes and method == "resources/read":
        if params.get("uri") != "data://large":
            raise RefusalError(-32002, "Resource not found")
        return {"contents": [{"uri": "data://large", "text": "word " * (answer_bytes // 5)}]}
    raise RefusalError(-32601, "Method not found")


for line in sys.stdin.buffer:
    try:
        request = json.loads(line)
        answer = {"jsonrpc": "2.0", "id": request["id"]}
        answer["result"] = serve(request["method"], dict(request.get("params") or {}))
    except RefusalError as refusal:
        answer["error"] = {"code": refusal.args[0], "message": refusal.args[1]}
    except (ValueError, KeyError, TypeError):
        continue
    sys.stdout.write(json.dumps(answer) + "\n")
    sys.stdout.flush()
