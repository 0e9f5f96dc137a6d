"""A real git repository with a suite in it, driven through the real command line."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.support.endpoint import Answer

SUITE = "prompts/triage.promptdiff.yaml"
PROMPT = "prompts/triage.md"
ORIGINAL = "Route each ticket.\nBe brief.\nAnswer in English.\nNever guess.\n"
SCENARIOS = ("refund", "login", "thanks")


def obedient(request):
    """Right unless told `BREAK scenario`. `TOKENS n` sets the length of its answer."""
    told = json.dumps(request.body)
    name = request.user.split()[0]
    tokens = re.search(r"TOKENS (\d+)", told)
    content = "wrong" if re.search(rf"BREAK {re.escape(name)}\b", told) else f"{name} is right"
    return Answer(content, usage=(10, int(tokens[1]) if tokens else 5))


def scenario(name, **keys):
    grader = {"type": "text", "contains": ["right"]}
    return {"name": name, "prompt": f"{name} ticket", "grader": grader} | keys


def suite_keys(url, **keys):
    """Latency is off: on loopback it measures how busy the test machine is."""
    usual = {
        "agent": "triage.md",
        "runner": "openai",
        "model": "scripted",
        "baseUrl": url,
        "gate": {"p95_latency_ms": False},
        "scenarios": [scenario(name) for name in SCENARIOS],
    }
    return {key: value for key, value in (usual | keys).items() if value is not None}


class Ran(subprocess.CompletedProcess):
    @property
    def text(self):
        """Both streams, with the line wrapping undone."""
        return " ".join((self.stdout + self.stderr).split())

    @property
    def json(self):
        return json.loads(self.stdout)

    def step(self, label):
        """The command that the report prints under a label."""
        found = re.search(rf"{label}:\s+((?:git )?promptdiff .*)", self.stdout + self.stderr)
        assert found, self.text
        return found[1]


class Folder:
    def __init__(self, path, endpoint=None):
        self.path = Path(path)
        self.endpoint = endpoint
        self.path.mkdir(parents=True, exist_ok=True)

    def run(self, *command, code=0, cwd=".", **options):
        done = subprocess.run(
            command, cwd=self.path / cwd, capture_output=True, text=True, timeout=600, **options
        )
        ran = Ran(done.args, done.returncode, done.stdout, done.stderr)
        assert "Traceback" not in ran.text and "This is a bug" not in ran.text, ran.text
        assert code is None or ran.returncode == code, ran.stdout + ran.stderr
        return ran

    def start(self, *command, **options):
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, cwd=self.path, stdout=pipe, stderr=pipe, text=True, **options
        )

    def shell(self, line, **options):
        return self.run("sh", "-c", line, **options)

    def promptdiff(self, *words, **options):
        return self.run("git", "promptdiff", *words, **options)

    def report(self, *words, **options):
        return self.promptdiff("--json", *words, **options).json

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def read(self, name):
        return (self.path / name).read_text()

    def suite(self, path=SUITE, /, **keys):
        self.write(path, yaml.safe_dump(suite_keys(self.endpoint.url, **keys), sort_keys=False))

    def edit(self, line, path=PROMPT):
        self.write(path, f"{self.read(path)}{line}\n")

    def calls(self):
        """How many requests the endpoint has had since this was last asked."""
        count = len(self.endpoint.requests)
        self.endpoint.requests.clear()
        return count


class Project(Folder):
    @classmethod
    def create(cls, path, endpoint):
        project = cls(path, endpoint)
        project.git("init", "-q")
        return project

    def git(self, *words, **options):
        return self.run("git", *words, **options)

    def id_of(self, name):
        return self.git("rev-parse", name).stdout.strip()

    def commit(self, *flags, code=0):
        self.git("add", "-A")
        return self.git("commit", "-m", "A change", *flags, code=code)

    def save(self):
        """Commits with no hook."""
        self.commit("--no-verify")
        return self.id_of("HEAD")

    def receipts(self):
        blobs = self.git("notes", "--ref", "promptdiff", "list").stdout.split()[::2]
        lines = self.git("show", *blobs).stdout.splitlines() if blobs else []
        return sorted(map(json.loads, set(lines)), key=lambda receipt: receipt["at"])

    def clone(self, remote, name, *flags, hooks=True):
        self.git("clone", "-q", *flags, f"file://{remote.path}", str(self.path.parent / name))
        clone = Project(self.path.parent / name, self.endpoint)
        if hooks:
            clone.promptdiff("install")
        return clone

    def snapshot(self):
        return {file: file.read_bytes() for file in self.path.rglob("*") if file.is_file()}
