"""A prompt that needs the user's code or Nunjucks itself, as a `build` command."""

import os
import re
import shlex
from itertools import product, starmap

from promptdiff.authoring.importing.draft import Draft, Keys
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.importing.promptfoo.code_files import add_loader, read_code
from promptdiff.authoring.importing.promptfoo.prompts import Prompt

# A file of prompt text that the code names, and so is likely to open.
_TEXT_FILE = re.compile(r"""['"]([\w./-]+\.(?:txt|md|j2|jinja2?|njk|json|ya?ml))['"]""")


def build_keys(draft: Draft, name: str, prompt: Prompt, provider: Keys, makers: list[str]) -> Keys:
    """`makers` are the references to the code that makes variables, as the tests write them."""
    folder = os.path.dirname(draft.source)
    inputs: list[str] = []

    def placed(written: str) -> str:
        code = read_code(folder, written)
        for path, text in code.texts.items():
            places = (os.path.dirname(path), folder)
            named = starmap(files.path_of, product(places, _TEXT_FILE.findall(text)))
            inputs.extend(map(draft.relative, [path, *filter(os.path.isfile, named)]))
        draft.note("Add to `build.inputs` any other file of yours that the prompt's code reads.")
        return f"{files.FILE}{draft.relative(code.path)}{code.function}"

    ((kind, source),) = prompt.keys.items()
    settings: Keys = {"provider": provider, "config": prompt.config}
    settings["filters"] = {key: placed(each) for key, each in prompt.filters.items()}
    settings["variables"] = {each: placed(each) for each in makers}
    keys: Keys = {}
    if kind == "function":
        settings["function"] = placed(source)
    elif "#" in source:
        keys["render"] = {"vars": {"_prompt": {"file": source}}}
    else:
        settings["template"] = source
        inputs.append(source)
    written = draft.add_json(f"{name}.build.json", {k: v for k, v in settings.items() if v})
    script = draft.add_script("requests.mjs")
    packages = "" if kind == "function" else ", with the nunjucks package installed"
    draft.note(f"The suite's `build` makes the prompt in Node.js{packages}.")
    inputs = list(dict.fromkeys([script, *add_loader(draft, inputs), written, *inputs]))
    return {"build": {"command": shlex.join(["node", script, written]), "inputs": inputs}} | keys
