"""`app`: the user's application, which answers each scenario itself."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from promptdiff.errors import Refusal
from promptdiff.graders.shell import scripts_run
from promptdiff.runners.registry import APP, PROVIDERS
from promptdiff.suite.arm.program import Program, input_files
from promptdiff.suite.format.keys import App, Suite
from promptdiff.suite.manifest import stated
from promptdiff.suite.reader import Reader

_OWN_BUSINESS = ("agent", "chat", "skills", "template", "functions", "files", "build")


@dataclass(frozen=True, kw_only=True)
class Application(Program):
    command: str = ""
    file: str = ""  # that has the function
    function: str = ""
    from_top: bool  # it starts in the repository's top, not in the suite's folder
    provider: str | None  # whose calls go to the suite's `baseUrl`. None for every provider's

    @property
    def entry(self) -> str:
        return self.command or f"{self.place(self.file)}#{self.function}"

    def identity(self) -> dict[str, Any]:
        return stated(entry=self.entry, provider=self.provider, inputs=self.inputs())


def read_app(reader: Reader, app: App, keys: Suite) -> Application:
    if taken := [key for key in _OWN_BUSINESS if getattr(keys, key, None)]:
        raise Refusal(f"the application makes its own requests. Remove `{taken[0]}`.")
    if bool(app.command) == bool(app.function):
        raise Refusal("give it either a `function` or a `command`.")
    file, _, function = (app.function or "#").rpartition("#")
    if app.function and not (file.endswith(".py") and function.isidentifier()):
        raise Refusal("write `function` as FILE.py#NAME. Other languages need a `command`.")
    scripts = list(_scripts(reader, app.command or "", ""))
    at_top = [] if scripts else list(_scripts(reader, app.command or "", "/"))
    has_endpoint = keys.base_url or keys.api_key_env or keys.headers
    files = input_files(reader, [*app.inputs, *filter(None, [file]), *scripts, *at_top])
    packages = Program(source=reader.source, folder=reader.folder, files=files).packages()
    return Application(
        source=reader.source,
        folder=reader.folder,
        files=tuple(sorted({*files, *(f"{package}/__init__.py" for package in packages)})),
        command=app.command or "",
        file=file and reader.input(file).path,
        function=function,
        from_top=bool(file or at_top),
        provider=keys.runner if has_endpoint and keys.runner in PROVIDERS else None,
    )


def keys_of_app(keys: Suite) -> Suite:
    """The application chooses its models, so what a suite says of one is for `extends` to share."""
    return replace(keys, runner=APP, model=None, api=None, request_params={})


def _scripts(reader: Reader, command: str, prefix: str) -> Iterator[str]:
    """The files of the repository that the command runs, which need not be listed."""
    for script in scripts_run(command):
        with suppress(Refusal):
            path = reader.source.locate(reader.folder, prefix + script)
            if not script.startswith("/") and reader.source.kind(path) == "file":
                yield prefix + script
