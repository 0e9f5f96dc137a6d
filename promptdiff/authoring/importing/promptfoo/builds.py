"""A prompt that needs the user's code or Nunjucks itself, as a `build` command."""

import os
import re
import shlex
from collections.abc import Iterator

from promptdiff.authoring.importing.draft import Draft, Keys
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.importing.promptfoo.code_files import add_loader, read_code
from promptdiff.authoring.importing.promptfoo.prompts import Prompt
from promptdiff.authoring.importing.promptfoo.variables import Values

_INCLUDED = re.compile(r"""\{%-?\s*(?:include|extends|import|from)\s+['"]([^'"\n]+)""")
# Neither hidden nor above the config, since a test's input may be "../.env" on purpose.
_FILE_BELOW = re.compile(r"(?:\./)?(?:\w[\w .-]*/)*\w[\w .-]*")


def build_keys(
    draft: Draft, name: str, prompt: Prompt, variables: list[Values], settings: Keys
) -> Keys:
    """`settings` are further ones for requests.mjs."""
    folder = os.path.dirname(draft.source)
    paths = _included(folder, prompt.texts)

    def placed(written: str) -> str:
        code = read_code(folder, written)
        paths.extend(code.paths)
        draft.note("Add to `build.inputs` any other file of yours that the prompt's code reads.")
        return f"{files.FILE}{draft.relative(code.paths[0])}{code.function}"

    ((kind, source),) = prompt.keys.items()
    makers = sorted({str(maker) for each in variables for maker in each.makers})
    settings = settings | {
        "config": prompt.config,
        "filters": {key: placed(each) for key, each in prompt.filters.items()},
        "variables": {each: placed(each) for each in makers},
    }
    keys: Keys = {}
    if kind == "function":
        settings["function"] = placed(source)
    elif "#" in source:
        keys["render"] = {"vars": {"_prompt": {"file": source}}}
    else:
        settings["template"] = source
    if kind == "function" or makers:
        paths.extend(_named_by_tests(folder, variables))
    written = draft.add_json(f"{name}.build.json", {k: v for k, v in settings.items() if v})
    script = draft.add_script("requests.mjs")
    packages = "" if kind == "function" else ", with the nunjucks package installed"
    draft.note(f"The suite's `build` makes the prompt in Node.js{packages}.")
    own = [*map(draft.relative, paths), *[source] * ("template" in settings)]
    inputs = list(dict.fromkeys([script, *add_loader(draft, own), written, *own]))
    return {"build": {"command": shlex.join(["node", script, written]), "inputs": inputs}} | keys


def _included(folder: str, templates: list[str]) -> list[str]:
    paths, texts = [], list(templates)
    for text in texts:
        for name in _INCLUDED.findall(text):
            if (path := files.path_of(folder, name)) not in paths and os.path.isfile(path):
                paths.append(path)
                with open(path, errors="replace") as file:
                    texts.append(file.read())
    return paths


def _named_by_tests(folder: str, variables: list[Values]) -> Iterator[str]:
    """The code may open a file whose name it is given."""
    for each in variables:
        for value in each.values.values():
            is_name = isinstance(value, str) and _FILE_BELOW.fullmatch(value)
            if is_name and os.path.isfile(path := files.path_of(folder, value)):
                yield path
