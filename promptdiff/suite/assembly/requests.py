"""Puts an arm and a scenario together into the request that a model gets."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from promptdiff import limits
from promptdiff.contracts.folders import (
    EXECUTABLE_MODE,
    FILE_MODE,
    SKILLS_FOLDER,
    Folder,
    FolderEntry,
    Mount,
)
from promptdiff.contracts.request import App, Image, Message, Request, as_text, user_turn
from promptdiff.errors import Refusal, within
from promptdiff.files.source import Input
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.arm.built_requests import BuiltRequest
from promptdiff.suite.arm.secrets import secrets_of
from promptdiff.suite.arm.skills import EVALS
from promptdiff.suite.bench.bench import BenchScenario
from promptdiff.suite.bench.grader_inputs import GraderInput
from promptdiff.suite.bench.images import media_type
from promptdiff.suite.format.keys import Mode, Render
from promptdiff.suite.templates.filling import fill, fill_cells, fill_prompt, placeholders
from promptdiff.suite.templates.template import Template, Variables

if TYPE_CHECKING:
    from promptdiff.suite.assembly.chat_requests import ChatWriter

_EMPTY = "empty"  # the key of a folder with no files


class BlobStore:
    """The bytes and folders that a job's requests name by content."""

    def __init__(self) -> None:
        self.blobs: dict[str, bytes] = {}
        self.folders: dict[str, Folder] = {}
        self._keys: dict[Input, str] = {}
        self._size = 0

    def blob(self, data: bytes) -> str:
        key = hashlib.sha256(data).hexdigest()
        if key not in self.blobs:
            self.blobs[key] = data
            self.count(len(data))
        return key

    def file(self, file: Input) -> str:
        if file not in self._keys:
            self._keys[file] = self.blob(file.source.read(file.path))
        return self._keys[file]

    def folder(self, folder: Input) -> str:
        if folder not in self._keys:
            key, packed = folder.source.pack(folder.path, self.blob)
            self._keys[folder], self.folders[key] = key, packed
        return self._keys[folder]

    def mount(self, path: str, content: Input) -> Mount:
        if content.source.kind(content.path) == "folder":
            return Mount(path, self.folder(content))
        mode = EXECUTABLE_MODE if content.source.is_executable(content.path) else FILE_MODE
        entry = FolderEntry(path, mode, self.file(content))
        key = hashlib.sha256(f"{entry.path}\0{mode}\0{entry.blob}".encode()).hexdigest()
        self.folders[key] = Folder(entries=(entry,))
        return Mount(".", key)

    def keep(self, inputs: Iterable[GraderInput]) -> None:
        """Stores graders' inputs under the keys that their checks name them by."""
        for each in set(inputs):
            self.folders[each.mount.folder] = self.folders[self.mount(*each).folder]

    def holds(self, key: str, name: str) -> bool:
        """Whether a file of this name is anywhere in a stored folder."""
        folder = self.folders[key]
        if folder.location:
            return any(name in files for _, _, files in os.walk(folder.location))
        return any(posixpath.basename(entry.path) == name for entry in folder.entries)

    def count(self, size: int) -> None:
        self._size += size
        if self._size > limits.JOB_BYTES:
            limit = limits.JOB_BYTES // limits.MEBIBYTE
            raise Refusal(f"its prompts, images and folders are over the limit of {limit} MiB.")


def uses_template(scenario: BenchScenario) -> bool:
    """A scenario that is only earlier turns is sent as it is."""
    return bool(scenario.prompt) or not (scenario.messages or scenario.row_turns)


def _shown(app: App) -> tuple[Message, ...]:
    """What reports and graders take for the input of an application."""
    prompt, turns, variables = (app.given[key] for key in ("prompt", "messages", "vars"))
    if prompt is None and turns:
        return tuple(turns)
    if prompt is None and not variables:
        raise Refusal("needs a `prompt`, or `render.vars` for the application to read.")
    return (*turns, user_turn(as_text(variables) if prompt is None else prompt))


class RequestWriter:
    """Writes one arm's requests. `proposed` is the arm whose syntax the bench is written in."""

    def __init__(self, arm: Arm, proposed: Arm, store: BlobStore) -> None:
        self._arm = arm
        self._proposed = proposed
        self._store = store
        self._render = arm.keys.render or Render()
        self._shared_system: str | None = None

    def requests(
        self, scenarios: Sequence[BenchScenario], environment: Mapping[str, str]
    ) -> list[Request]:
        return list(self.each(scenarios, environment))

    def each(
        self, scenarios: Sequence[BenchScenario], environment: Mapping[str, str]
    ) -> Iterator[Request]:
        if self._arm.misread:
            raise Refusal(self._arm.misread)
        built: Sequence[BuiltRequest | None] = [None] * len(scenarios)
        if build := self._arm.build:
            build = build.beside(self._proposed.program)
            described = [self.described(scenario) for scenario in scenarios]
            secrets = secrets_of(self._arm.keys, environment)
            secrets |= secrets_of(self._proposed.keys, environment)
            with within("build"):
                built = build.requests(described, environment, secrets)
        for scenario, printed in zip(scenarios, built, strict=True):
            with within(f'scenario "{scenario.name}"'):
                request = self._request(scenario, printed or self._from_chat(scenario))
                if scenario.row:
                    self._refuse_if_empty(scenario, request)
            yield request

    def variables(
        self, scenarios: Iterable[BenchScenario], *, of_message: bool
    ) -> Iterator[Variables]:
        """What each scenario fills the `chat` or the system prompt with, or else the `template`."""
        for scenario in scenarios:
            if self._chat:
                yield self._chat.variables(self._variables(scenario), self._prompt(scenario))
            elif not of_message:
                yield self._variables(scenario)
            elif uses_template(scenario):
                variables, text = self._variables(scenario), self._prompt(scenario)
                yield variables if text is None else variables.with_input(text, self._render.input)

    @cached_property
    def _chat(self) -> "ChatWriter | None":
        if not self._arm.chat:
            return None
        from promptdiff.suite.assembly.chat_requests import ChatWriter

        return ChatWriter(self._arm, self._arm.chat)

    def _from_chat(self, scenario: BenchScenario) -> BuiltRequest | None:
        if not self._chat:
            return None
        params, functions = self._chat.settings
        column = scenario.prompt.identity.get("column") if scenario.prompt else None
        prompt, history = self._prompt(scenario), self._earlier_turns(scenario)
        built = self._chat.request(self._variables(scenario), prompt, history, column)
        return built._replace(params=params, functions=functions)

    def _refuse_if_empty(self, scenario: BenchScenario, request: Request) -> None:
        """Takes the whole request, as a template or a build command may add to the row's text."""
        last, prompt = request.messages[-1], scenario.prompt
        is_blank = isinstance(last.get("content"), str) and not last["content"].strip()
        is_meant = request.images or (prompt and not prompt.text.strip())
        if last["role"] == "user" and is_blank and not is_meant:
            raise Refusal(
                f"the row leaves the message {f'{prompt.text.strip()} ' if prompt else ''}empty. "
                "Fill in the cell, or delete the row. To test an empty message, write a scenario "
                'with `prompt: ""`.'
            )

    def _request(self, scenario: BenchScenario, built: BuiltRequest | None) -> Request:
        arm, keys, store = self._arm, scenario.keys, self._store
        install = arm.keys.delivery == "install"
        artifact = self._mode(scenario) == "artifact"
        usual_tools = "default" if artifact or install else ""
        tools = next(each for each in (keys.tools, arm.keys.tools, usual_tools) if each is not None)
        if install and not tools:
            raise Refusal("install delivery needs tools: without them no skill can be invoked.")
        if install and keys.render is not None:
            raise Refusal("`render` cannot be used with install delivery.")
        model = arm.app.entry if arm.app else (built and built.model) or arm.model
        if not model:
            raise Refusal("neither the suite nor its build command names a `model`.")
        if built and built.api and built.api not in RUNNERS[arm.keys.runner].apis:
            raise Refusal("`build` printed a request for the Responses API. Set `runner: openai`.")
        mounts = [store.mount(".", scenario.seed)] if scenario.seed else []
        mounts += [store.mount(path, arm.files[path]) for path in sorted(arm.files)]
        mounts += self._skill_mounts
        app = self._app and msgspec.structs.replace(self._app, given=self.described(scenario))
        messages = _shown(app) if app else built.messages if built else self._messages(scenario)
        params, functions = arm.params, arm.functions
        if built and arm.chat:
            params, functions = built.params, built.functions
        elif built:
            params, functions = params | built.params, built.functions or functions
        store.count(sum(len(message.get("content") or "") for message in messages))
        return Request(
            runner=arm.keys.runner,
            model=model,
            base_url=arm.base_url,
            system=store.blob(built.system.encode()) if built else self._system(scenario),
            messages=messages,
            images=tuple(Image(media_type(i.path), store.file(i)) for i in scenario.images),
            params=params,
            functions=functions,
            tool_results=fill_cells(keys.tool_results, scenario.row),
            max_turns=scenario.max_turns,
            artifact=artifact,
            tools=tools,
            installed=install or bool(arm.files),
            mounts=tuple(mounts),
            add_dirs=tuple(map(store.folder, (*arm.add_dirs, *scenario.add_dirs))),
            api=(built and built.api) or arm.api,
            headers_id=arm.headers_id,
            follow_ups=self._follow_ups(scenario),
            app=app,
        )

    @cached_property
    def _skill_mounts(self) -> list[Mount]:
        mounts = []
        for skill in self._arm.installed_skills:
            mounts.append(self._store.mount(path := f"{SKILLS_FOLDER}/{skill.name}", skill.folder))
            if skill.evals:  # an empty folder replaces it, as it holds the expected answers
                mounts.append(Mount(f"{path}/{EVALS}", _EMPTY))
                self._store.folders[_EMPTY] = Folder()
        return mounts

    @cached_property
    def _app(self) -> App | None:
        if not self._arm.app:
            return None
        app = self._arm.app.beside(self._proposed.program)
        start = app.checkout if app.from_top else app.source.on_disk(app.folder)
        export, folder = app.export(self._store.blob, start)
        key = hashlib.sha256(msgspec.json.encode(folder)).hexdigest()
        self._store.folders[key] = folder
        return App(
            command=app.command,
            function="" if app.command else app.entry,
            folder=key,
            export=export,
            provider=app.provider,
            given={},
        )

    def _follow_ups(self, scenario: BenchScenario) -> tuple[str, ...]:
        """A blank cell leaves its turn out, so that rows can differ in length."""
        turns = (Template(text, "followUps", None) for text in scenario.keys.follow_ups)
        filled = (self._fill_bench_text(turn, scenario, strict=True) for turn in turns)
        return tuple(text for text in filled if text.strip())

    def _mode(self, scenario: BenchScenario) -> Mode:
        if mode := scenario.keys.mode or self._arm.keys.mode:
            return mode
        if self._arm.app or not any(check.runs_in_sandbox for check in scenario.checks):
            return "text"
        # An edit may add a command grader and `mode: text` together. The baseline needs both.
        has_tools = RUNNERS[self._arm.keys.runner].sandbox_tools
        inherited = None if has_tools else self._proposed.keys.mode
        return inherited or "artifact"

    def _system(self, scenario: BenchScenario) -> str:
        shared = scenario.keys.render is None and not scenario.row
        if shared and self._shared_system:
            return self._shared_system
        variables, strict = self._variables(scenario), self._is_strict(scenario)
        parts = self._arm.system_parts
        bodies = [fill(part, self._render, variables, strict=strict) for part in parts]
        system = self._store.blob("\n\n".join(filter(None, bodies)).encode())
        if shared:
            self._shared_system = system
        return system

    def _messages(self, scenario: BenchScenario) -> tuple[Message, ...]:
        text, template = self._prompt(scenario), self._arm.template
        turns = self._earlier_turns(scenario)
        if template and uses_template(scenario):
            variables = self._variables(scenario)
            if text is not None:
                is_own = scenario.keys.prompt is not None or scenario.keys.prompt_file
                name = self._render.input
                if is_own and name not in placeholders(template, self._render):
                    raise Refusal(f"{template.origin} has no `{name}` placeholder for the prompt.")
                variables = variables.with_input(text, name)
            strict = bool(scenario.row) or self._is_strict(scenario)
            text = fill(template, self._render, variables, strict=strict)
        if text is None and not turns:
            column = ", or a column of that name" if scenario.row else ""
            raise Refusal(f"needs a `prompt`{column}.")
        last = [] if text is None else [user_turn(text)]
        return (*turns, *last)

    def _prompt(self, scenario: BenchScenario) -> str | None:
        prompt = scenario.prompt
        return self._fill_bench_text(prompt, scenario, strict=True) if prompt else None

    def _earlier_turns(self, scenario: BenchScenario) -> list[Message]:
        turns = []
        for turn in scenario.messages:
            if isinstance(content := turn.get("content"), str) and "{" in content:
                template = Template(content, "messages", None)
                turn = turn | {"content": self._fill_bench_text(template, scenario, strict=False)}
            elif isinstance(content, list):
                turn = turn | {"content": fill_cells(content, scenario.row)}
            turns.append(turn)
        return turns + scenario.row_turns

    def described(self, scenario: BenchScenario) -> dict[str, Any]:
        """A scenario as a build command or an application reads it."""
        with within(f'scenario "{scenario.name}"'):
            return {
                "name": scenario.name,
                "prompt": self._prompt(scenario),
                "vars": self._arm.bindings | scenario.bindings | scenario.cells,
                "messages": self._earlier_turns(scenario),
            }

    def _variables(self, scenario: BenchScenario) -> Variables:
        return Variables(self._arm.bindings | scenario.bindings, scenario.row)

    def _is_strict(self, scenario: BenchScenario) -> bool:
        return self._arm.keys.render is not None or scenario.keys.render is not None

    def _fill_bench_text(self, text: Template, scenario: BenchScenario, *, strict: bool) -> str:
        render = self._proposed.keys.render
        if render is None and scenario.keys.render is None and not scenario.row:
            return text.text
        # A scenario may use a variable that was added along with it, which the baseline lacks.
        bindings = self._proposed.bindings | self._arm.bindings | scenario.bindings
        variables = Variables(bindings, scenario.row)
        return fill_prompt(text, render or Render(), variables, strict=strict)
