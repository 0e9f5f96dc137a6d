"""What the speed benchmarks share: an endpoint, scratch repositories and a stopwatch."""

import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import yaml


def _reply(content: str) -> bytes:
    message = {"role": "assistant", "content": content}
    body = json.dumps(
        {
            "model": "bench",
            "choices": [{"message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11},
        }
    )
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


_REPLIES = {True: _reply("ok"), False: _reply("no")}


class Endpoint:
    """Answers chat completions with as little work as can be."""

    def __init__(self) -> None:
        self.delay_s = 0.0
        self.calls = 0
        self.passes: Callable[[bytes], bool] = lambda request: True
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while length := re.search(
                rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")
            ):
                request = await reader.readexactly(int(length[1]))
                self.calls += 1
                await asyncio.sleep(self.delay_s)
                writer.write(_REPLIES[self.passes(request)])
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


class Scratch:
    """A repository with a home of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "repository"
        self.folder.mkdir(parents=True)
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "PROMPTDIFF_HOME": str(folder / "promptdiff"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.run("git", "init", "-q", "-b", "main")
        for setting in ("user.name=Benchmark", "user.email=benchmark@example.invalid", "gc.auto=0"):
            self.run("git", "config", *setting.split("="))

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def add_suite(self, name: str, url: str, size: int, *, as_rows: bool = False) -> None:
        grader = {"type": "text", "contains": "ok"}
        scenarios = [{"name": f"s{n}", "prompt": f"Ticket {n}"} for n in range(size)]
        if as_rows:
            self.write(f"prompts/{name}.jsonl", "\n".join(map(json.dumps, scenarios)))
        suite = {"agent": f"{name}.md", "runner": "openai", "model": "bench", "baseUrl": url}
        tests = [{"dataset": f"{name}.jsonl"}] if as_rows else scenarios
        suite["scenarios"] = [each | {"grader": dict(grader)} for each in tests]
        self.write(f"prompts/{name}.promptdiff.yaml", yaml.safe_dump(suite))
        self.write(f"prompts/{name}.md", f"Prompt {name}.")

    def add_files(self, count: int) -> None:
        for number in range(count):
            self.write(
                f"src/package{number // 1000}/module{number // 50}/file{number}.py", str(number)
            )

    def commit(self) -> None:
        self.run("git", "add", "-A")
        self.run("git", "commit", "-q", "--no-verify", "-m", "Benchmark")

    def seconds(
        self, *command: str, repeats: int, before: Callable[[], object] = lambda: None
    ) -> float:
        """The median time of the whole process, after one run to warm up."""
        times = []
        for _ in range(repeats + 1):
            before()
            start = time.perf_counter()
            self.run(*command)
            times.append(time.perf_counter() - start)
        return statistics.median(times[1:])


def row(work: str, figure: str, ratio: float, unit: str, most: float) -> None:
    verdict = "met" if ratio <= most else "MISSED"
    print(f"| {work} | {figure} | {ratio:.3g} {unit} | {most:.3g} ({verdict}) |", flush=True)
