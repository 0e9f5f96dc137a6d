"""An arm: the part of a suite that ships."""

import posixpath
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from promptdiff.contracts.headers import headers_id
from promptdiff.contracts.job import Access, ArmName
from promptdiff.contracts.request import Function
from promptdiff.errors import Refusal, in_suite, within
from promptdiff.files.source import Input, Source
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.app import Application, keys_of_app, read_app
from promptdiff.suite.arm.build import BuildCommand, read_build
from promptdiff.suite.arm.chat.recognition import why_not_text
from promptdiff.suite.arm.functions import read_functions
from promptdiff.suite.arm.imports import imported_files
from promptdiff.suite.arm.program import Program
from promptdiff.suite.arm.skills import Skill, read_skills, skill_file
from promptdiff.suite.format.keys import ArmKeys, From, Render, Suite
from promptdiff.suite.format.loading import SuiteFile
from promptdiff.suite.manifest import in_order, manifest_bytes, stated
from promptdiff.suite.reader import Reader, WrittenBinding, sandbox_path
from promptdiff.suite.templates.template import Template

if TYPE_CHECKING:
    from promptdiff.suite.arm.chat.chat import Chat


@dataclass(frozen=True, kw_only=True, eq=False)
class Arm:
    keys: Suite
    model: str  # empty when `build` or `app` names it
    base_url: str | None
    api: str | None
    headers_id: str
    params: dict[str, Any]
    agent: Template | None
    # Why `agent` cannot be sent. Such an arm is still read, so that its receipts are found.
    misread: str | None
    chat: "Chat | None"
    inline_skills: tuple[Template, ...]
    installed_skills: tuple[Skill, ...]
    template: Template | None
    functions: tuple[Function, ...]
    files: dict[str, Input]
    build: BuildCommand | None
    app: Application | None
    bindings: dict[str, Any]
    written_bindings: tuple[WrittenBinding, ...]
    add_dirs: tuple[Input, ...]
    paths: tuple[str, ...]  # every file and folder that it is read from
    selections: tuple[tuple[str, str], ...]
    warnings: tuple[str, ...]

    @property
    def program(self) -> Program | None:
        return self.build or self.app

    @property
    def system_parts(self) -> tuple[Template, ...]:
        return (self.agent, *self.inline_skills) if self.agent else self.inline_skills

    @property
    def templates(self) -> tuple[Template, ...]:
        if self.chat:
            return self.chat.templates
        return (*self.system_parts, self.template) if self.template else self.system_parts

    @property
    def access(self) -> Access:
        return Access(
            runner=self.keys.runner,
            base_url=self.base_url,
            api_key_env=self.keys.api_key_env,
            headers=self.keys.headers,
        )

    def manifest(self) -> bytes:
        keys, render = self.keys, self.keys.render
        settings = stated(
            runner=keys.runner,
            model=self.model or None,
            baseUrl=self.base_url,
            api=self.api,
            headers=self.headers_id or None,
            params=self.params,
            agent=self.agent and self.agent.identity,
            chat=self.chat and self.chat.identity,
            skills=[skill.identity for skill in self.inline_skills],
            install=keys.delivery == "install" or None,
            installed={skill.name: skill.folder.content_id for skill in self.installed_skills},
            template=self.template and self.template.identity,
            functions=msgspec.to_builtins(self.functions),
            files={path: file.content_id for path, file in self.files.items()},
            build=self.build and self.build.identity(),
            app=self.app and self.app.identity(),
            render=render and _syntax(render),
            bindings=in_order(self.bindings),
            mode=keys.mode,
            tools=keys.tools,
            addDirs=[folder.content_id for folder in self.add_dirs],
        )
        return manifest_bytes("arm", settings)


def keys_of_arm(keys: Suite, name: ArmName) -> Suite:
    """The suite's keys with one arm's own put over the shared ones."""
    own = keys.baseline if name == "baseline" else keys.proposed
    skills = keys.baseline_skills if name == "baseline" else keys.proposed_skills
    if skills is not None:
        keys = replace(keys, skills=skills)
    own = ArmKeys(skills=own) if isinstance(own, list) else own or ArmKeys()
    given = msgspec.structs.asdict(own)
    return replace(keys, **{key: value for key, value in given.items() if value is not None})


def keys_that_ship(keys: Suite) -> Suite:
    """In git mode a file has one arm. Of a file written for `compare`, that is the proposed one."""
    shipped = keys_of_arm(keys, "proposed")
    if shipped.skills is None:
        return replace(shipped, skills=keys_of_arm(keys, "baseline").skills)
    return shipped


def read_arm(source: Source, suite: SuiteFile, keys: Suite) -> Arm:
    with in_suite(suite.path):
        return _read_arm(Reader(source, suite), keys)


def _read_arm(reader: Reader, keys: Suite) -> Arm:
    with within("app"):
        app = read_app(reader, keys.app, keys) if keys.app else None
    keys = keys_of_app(keys) if app else keys
    install = keys.delivery == "install"
    if install and keys.render is not None:
        raise Refusal(
            "`render` cannot be used with install delivery: skills are copied as they are."
        )
    with within("agent"):
        agent = reader.template(keys.agent) if keys.agent else None
        agents_imports = _imports_as_text(reader, agent)
        is_whole_file = agent and agent.origin == agent.path
        misread = why_not_text(reader.source, agent.origin) if agent and is_whole_file else None
    with within("chat"):
        chat = _chat(reader, keys)
    with within("skills"):
        written = keys.skills or []
        installed = read_skills(reader, written) if install else ()
        inline = () if install else tuple(reader.template(skill_file(reader, s)) for s in written)
    with within("template"):
        template = reader.template(keys.template) if keys.template else None
    with within("functions"):
        file = keys.functions
        functions = read_functions(reader.data(file), file) if file else ()
    with within("files"):
        files = {sandbox_path(path): reader.input(file, None) for path, file in keys.files.items()}
        imported = imported_files(files)
        reader.paths |= dict.fromkeys(file.path for file in imported.values())
    with within("build"):
        build = read_build(reader, keys.build) if keys.build else None
    if build and (agent or inline or template):
        raise Refusal("`build` prints the whole request. Remove `agent`, `skills` and `template`.")
    with within("addDirs"):
        add_dirs = tuple(reader.input(folder, "folder") for folder in keys.add_dirs)
    with within("requestParams"):
        params = _settings(reader, keys.request_params)
    kind = RUNNERS[keys.runner]
    return Arm(
        keys=keys,
        model=_model(reader, keys, chat),
        base_url=keys.base_url if kind.takes_endpoint else None,
        api=kind.api_for(keys.api or (chat.api if chat else None)),
        headers_id=headers_id(keys.headers) if kind.takes_endpoint else "",
        params=params,
        agent=agent,
        misread=misread,
        chat=chat,
        inline_skills=(*agents_imports, *inline),
        installed_skills=installed,
        template=template,
        functions=functions,
        files=files | imported,
        build=build,
        app=app,
        bindings=reader.bindings(keys.render.vars) if keys.render else {},
        written_bindings=tuple(reader.written_bindings),
        add_dirs=add_dirs,
        paths=tuple(reader.paths),
        selections=tuple(reader.selections),
        warnings=tuple(reader.warnings),
    )


def _imports_as_text(reader: Reader, agent: Template | None) -> list[Template]:
    """A CLAUDE.md that is tested as a system prompt is followed by what it imports."""
    if not (agent and agent.path and posixpath.basename(agent.path) == "CLAUDE.md"):
        return []
    files = imported_files({"CLAUDE.md": Input(reader.source, agent.path)}).values()
    return [reader.template(posixpath.relpath(file.path, reader.folder or ".")) for file in files]


def _chat(reader: Reader, keys: Suite) -> "Chat | None":
    if not keys.chat:
        return None
    if taken := [key for key in ("agent", "skills", "template", "build") if getattr(keys, key)]:
        raise Refusal(f"the file holds every turn. Remove `{taken[0]}`.")
    from promptdiff.suite.arm.chat.formats import read_chat

    return read_chat(reader, keys.chat)


def _model(reader: Reader, keys: Suite, chat: "Chat | None") -> str:
    if keys.model is None and chat and (named := chat.model_at(keys.base_url)):
        return named
    if isinstance(keys.model, From):
        with within("model"):
            model = reader.data(keys.model.selector)
            if not isinstance(model, str) or not model:
                raise Refusal(f"{keys.model.selector} is not a model's name. Select one string.")
        return model
    if keys.model is None and not (keys.build or keys.app):
        raise Refusal("`model` is missing. Name the model that the prompt runs on.")
    return keys.model or ""


def _settings(reader: Reader, written: dict[str, Any]) -> dict[str, Any]:
    """`from` may give all of them, with other keys beside it, or any one."""
    taken = reader.data(written["from"]) if isinstance(written.get("from"), str) else {}
    if not isinstance(taken, dict):
        raise Refusal(f"{written['from']} is not a mapping. Write NAME: {{from: …}} for one value.")
    own = {
        name: reader.data(value["from"]) if _is_from(value) else value
        for name, value in written.items()
        if name != "from"
    }
    return {
        name: value for name, value in (taken | own).items() if name not in ("model", "messages")
    }


def _is_from(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["from"] and isinstance(value["from"], str)


def _syntax(render: Render) -> dict[str, Any]:
    return stated(
        syntax=render.syntax,
        trimBlocks=render.trim_blocks or None,
        lstripBlocks=render.lstrip_blocks or None,
        strip=render.strip or None,
        input=None if render.input == Render().input else render.input,
    )
