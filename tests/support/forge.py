"""GitHub and GitLab on loopback: the comment APIs, git over HTTP, and a runner for the action."""

import base64
import itertools
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.support.project import Project

ROOT = Path(__file__).parent.parent.parent
TOKEN = "ghs_0123456789abcdefTOKEN"
BOT, PERSON = {"id": 1, "type": "Bot"}, {"id": 2, "type": "User"}
DATES = dict.fromkeys(("created_at", "updated_at"), "2026-01-01T00:00:00Z")
GITHUB_COMMENTS = r"/api/v3/repos/[^/]+/[^/]+/issues/(?:(?P<pull>\d+)/)?comments(?:/(?P<id>\d+))?"
GITLAB_COMMENTS = r"/api/v4/projects/\d+/merge_requests/(?P<pull>\d+)/notes(?:/(?P<id>\d+))?"


class Forge:
    """Serves the repositories in `folder`, each as `team/NAME` for `NAME.git`."""

    def __init__(self, folder):
        self.folder, self.comments, self.exchanges = Path(folder), [], []
        self.may_comment = self.may_push = True
        self.owner = BOT  # of the token
        self.status = None  # of every answer of the API, if set
        self._numbers = itertools.count(1)
        handler = type("Handler", (_Handler,), {"forge": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def post(self, pull, body, user):
        self.comments.append({"id": next(self._numbers), "pull": pull, "body": body, "user": user})
        return self.comments[-1]

    def bodies(self, pull):
        return [comment["body"] for comment in self.comments if comment["pull"] == pull]

    def checkout(self, ref, endpoint, name="remote"):
        """One commit and no credentials, as actions/checkout leaves it for the example."""
        runner = Project.create(self.folder / f"runner-{next(self._numbers)}" / "work", endpoint)
        runner.git("remote", "add", "origin", f"{self.url}/team/{name}")
        into = f"{ref}:{ref}" if ref.startswith("refs/tags/") else ref
        runner.git("fetch", "-q", "--depth=1", "--no-tags", "origin", into)
        runner.git("checkout", "-q", "FETCH_HEAD")
        return runner

    def github_variables(self, runner, name, ref, event):
        temp = runner.path.parent
        event = {"repository": {"full_name": "team/remote", "default_branch": "main"}} | event
        (temp / "event.json").write_text(json.dumps(event))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_REF": ref,
            "GITHUB_REPOSITORY": "team/remote",
            "GITHUB_RUN_ID": "77",
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_SHA": runner.id_of("HEAD^{commit}"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary.md"),
            "RUNNER_TEMP": str(temp),
        }

    def action(self, runner, name, ref, event, *, code=0, shell="bash", env=None, **inputs):
        """Runs the main step of action.yml for the event `name`."""
        (runner.path.parent / "promptdiff-venv").symlink_to(sys.prefix)
        steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
        (step,) = (each for each in steps if each.get("name") == "Check the prompts")
        inputs = {"mode": "auto", "base": "", "arguments": "", "token": TOKEN} | inputs
        known = {f"inputs.{key}": value for key, value in inputs.items()}
        known["runner.temp"] = str(runner.path.parent)
        own = {
            key: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: known[found[1]], value)
            for key, value in step["env"].items()
        }
        variables = os.environ | self.github_variables(runner, name, ref, event) | own | (env or {})
        return runner.run(shell, "-eu", "-c", step["run"], env=variables, code=code)

    def pull_request(self, remote, number, head, *, source="team/remote", **options):
        """Makes the test merge of `head`, a commit that `remote` has, and runs the action on it."""
        ref, base, head = f"refs/pull/{number}/merge", remote.id_of("main"), remote.id_of(head)
        work = remote.clone(remote, f"merge-{next(self._numbers)}", hooks=False)
        work.git("fetch", "-q", "origin", head)
        work.git("merge", "-q", "--no-ff", "--no-edit", head)
        remote.git("fetch", "-q", str(work.path), f"+HEAD:{ref}")
        event = pull_event(number, base, head, source)
        runner = self.checkout(ref, remote.endpoint)
        return self.action(runner, "pull_request", ref, event, **options)

    def push(self, remote, before, ref="refs/heads/main", **options):
        runner = self.checkout(ref, remote.endpoint)
        return self.action(runner, "push", ref, {"before": before}, **options)

    def answer(self, method, url, headers, sent):
        """The status and JSON of the API's answer."""
        on_gitlab = url.path.startswith("/api/v4/")
        token = headers.get("PRIVATE-TOKEN" if on_gitlab else "Authorization", "")
        if self.status or token.removeprefix("Bearer ") != TOKEN:
            return self.status or 401, {"message": "No"}
        forbidden = 403, {"message": "Resource not accessible by integration"}
        if url.path in ("/api/v3/user", "/api/v4/user"):
            return (200, _profile(self.owner)) if on_gitlab or self.owner is PERSON else forbidden
        route = re.fullmatch(GITLAB_COMMENTS if on_gitlab else GITHUB_COMMENTS, url.path)
        write = _gitlab_note if on_gitlab else _github_comment
        if route and method == "GET" and not route["id"]:
            query = {key: int(value) for key, (value,) in parse_qs(url.query).items()}
            size = min(query.get("per_page", 20 if on_gitlab else 30), 100)
            found = [each for each in self.comments if each["pull"] == int(route["pull"])]
            found = found[:: -1 if on_gitlab else 1][(query.get("page", 1) - 1) * size :]
            return 200, list(map(write, found[:size]))
        edit = "PUT" if on_gitlab else "PATCH"
        if not route or method != (edit if route["id"] else "POST"):
            return 404, {"message": "Not Found"}
        if not self.may_comment:
            return forbidden
        if not 0 < len(sent["body"]) <= 65_536:
            return 422, {"message": "Validation Failed", "documentation_url": self.url}
        if method == "POST":
            return 201, write(self.post(int(route["pull"]), sent["body"], self.owner))
        (comment,) = (each for each in self.comments if each["id"] == int(route["id"]))
        comment["body"] = sent["body"]
        return 200, write(comment)


def pull_event(number, base, head, source="team/remote"):
    ends = {
        "base": {"sha": base, "repo": {"full_name": "team/remote"}},
        "head": {"sha": head, "repo": source and {"full_name": source}},
    }
    return {"pull_request": {"number": number, **ends}}


def _user(user):
    links = "avatar events followers following gists html organizations received_events repos"
    urls = {f"{name}_url": "urn:x" for name in (*links.split(), "starred", "subscriptions")}
    fixed = {"login": "x", "node_id": "U", "gravatar_id": "", "site_admin": False, "url": "urn:x"}
    return user | urls | fixed


def _profile(user):
    texts = dict.fromkeys(("bio", "blog", "company", "email", "location", "name"), "")
    counts = dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0)
    return _user(user) | texts | counts | DATES | {"hireable": False}


def _github_comment(comment):
    urls = dict.fromkeys(("url", "html_url", "issue_url"), "urn:x")
    own = {"id": comment["id"], "node_id": "C", "body": comment["body"]}
    return own | urls | DATES | {"user": comment["user"] and _user(comment["user"])}


def _gitlab_note(comment):
    author = {"id": comment["user"]["id"], "username": "x"}
    return {"id": comment["id"], "body": comment["body"], "author": author, "system": False}


class _Handler(BaseHTTPRequestHandler):
    forge = None

    def _handle(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        if not url.path.startswith("/api/"):
            return self._git(url, data)
        sent = json.loads(data) if data else None
        status, answer = self.forge.answer(self.command, url, self.headers, sent)
        self.forge.exchanges.append((self.command, url, sent, status, answer))
        return self._send(status, "application/json", json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = do_PUT = _handle

    def _git(self, url, data):
        """Anyone may fetch. Only the token may push."""
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        signed_in = login.endswith(f":{TOKEN}".encode()) and self.forge.may_push
        if "receive-pack" in self.path and not signed_in:
            return self._send(403, "text/plain", b"Write access to repository not granted.")
        name, _, rest = url.path.removeprefix("/team/").partition("/")
        variables = {
            "GIT_PROJECT_ROOT": str(self.forge.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH_INFO": f"/{name}.git/{rest}",
            "QUERY_STRING": url.query,
            "REMOTE_USER": "ci",
            "REQUEST_METHOD": self.command,
        }
        command = ["git", "http-backend"]
        done = subprocess.run(command, input=data, env=os.environ | variables, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status = int(fields.get("Status", "200").split()[0])
        return self._send(status, fields.get("Content-Type", "text/plain"), body)

    def _send(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
