"""GitHub's Checks API on loopback: as strict as the real one, and able to fail on request."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import jsonschema

TOKEN = "stand-in-token-5f1c"
REPOSITORY = "org/linker"
# Enterprise Server's API is under a path, which catches clients that assume the root.
API_PATH = "/api/v3"


def _object(required, **properties):
    return {
        "type": "object",
        "required": required.split(),
        "properties": properties,
        "additionalProperties": False,
    }


_TEXT = {"type": "string", "minLength": 1}
_LINE = {"type": "integer", "minimum": 1, "maximum": 2**31 - 1}
_ANNOTATION = _object(
    "path start_line end_line annotation_level message",
    path={"type": "string", "pattern": "^[^/]"},
    start_line=_LINE,
    end_line=_LINE,
    annotation_level={"enum": ["notice", "warning", "failure"]},
    title={**_TEXT, "maxLength": 255},
    message=_TEXT,
)
_OUTPUT = _object(
    "title summary",
    title={**_TEXT, "maxLength": 255},
    summary=_TEXT,
    annotations={"type": "array", "maxItems": 50, "items": _ANNOTATION},
)
_SCHEMAS = {
    "POST": _object(
        "name head_sha conclusion",
        name=_TEXT,
        head_sha={"type": "string", "pattern": "^[0-9a-f]{40}$"},
        external_id=_TEXT,
        details_url=_TEXT,
        status={"const": "completed"},
        conclusion={"enum": ["success", "failure", "neutral", "skipped"]},
        output=_OUTPUT,
    ),
    "PATCH": _object("output", output=_OUTPUT),
}


@dataclass
class Fault:
    # None: never answer, until the client gives up.
    status: int | None
    # When the write takes effect: "never", "now", or "late", just ahead of the next write.
    lands: str = "never"
    headers: dict = field(default_factory=dict)
    message: str = "trouble"


FORK = Fault(403, message="Resource not accessible by integration")


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = []
        # The write with this number, counted from 1, meets this fault.
        self.faults = {}
        self.fault_on_every_write = None
        self.writes = 0
        self.late = []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def apply(self, method, route, body):
        output = body["output"]
        if method == "POST":
            self.runs.append({**body, "id": len(self.runs) + 1, "annotations": []})
        run = self.runs[-1 if method == "POST" else int(route.rpartition("/")[2]) - 1]
        run["annotations"] += output.get("annotations", [])
        run["output"] = {"title": output["title"], "summary": output["summary"]}
        return self.view(run)

    def view(self, run):
        return {
            **{key: run[key] for key in ("id", "name", "head_sha", "external_id", "conclusion")},
            "url": f"{self.url}{API_PATH}/repos/{REPOSITORY}/check-runs/{run['id']}",
            "html_url": f"{self.url}/{REPOSITORY}/runs/{run['id']}",
            "output": {**run["output"], "annotations_count": len(run["annotations"])},
        }


def _complaint(method, body):
    for error in jsonschema.Draft202012Validator(_SCHEMAS[method]).iter_errors(body):
        return error.message
    output = body["output"]
    texts = [output["summary"], *(each["message"] for each in output.get("annotations", []))]
    return "too many bytes" if any(len(text.encode()) > 65_535 for text in texts) else None


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        server, address = self.server, urlsplit(self.path)
        route = address.path.removeprefix(f"{API_PATH}/repos/{REPOSITORY}")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if self.headers.get("Authorization") != f"token {TOKEN}":
            return self.answer(401, {"message": "Bad credentials"})
        with server.lock:
            if self.command != "GET" and re.fullmatch(r"/check-runs(/\d+)?", route):
                reply = self.write(route, body)
            elif found := re.fullmatch(r"/check-runs/(\d+)", route):
                reply = 200, server.view(server.runs[int(found[1]) - 1])
            elif found := re.fullmatch(r"/commits/(\w+)/check-runs", route):
                wanted = found[1], *parse_qs(address.query)["check_name"]
                runs = [server.view(r) for r in server.runs if (r["head_sha"], r["name"]) == wanted]
                reply = 200, {"total_count": len(runs), "check_runs": runs}
            else:
                reply = 404, {"message": "Not Found"}
        return self.answer(*reply)

    do_GET = do_POST = do_PATCH = handle_request

    def write(self, route, body):
        server = self.server
        server.writes += 1
        if complaint := _complaint(self.command, body):
            return 422, {"message": complaint}
        while server.late:
            server.apply(*server.late.pop())
        fault = server.faults.get(server.writes, server.fault_on_every_write)
        if not fault:
            return 201 if self.command == "POST" else 200, server.apply(self.command, route, body)
        if fault.lands == "now":
            server.apply(self.command, route, body)
        elif fault.lands == "late":
            server.late.append((self.command, route, body))
        return fault.status, {"message": fault.message}, fault.headers

    def answer(self, status, document, headers=None):
        if status is None:
            self.rfile.read()
            return
        content = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
