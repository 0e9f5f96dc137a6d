"""A test's `vars`, as promptfoo reads them and as a suite binds them."""

import base64
import hashlib
import json
import mimetypes
from typing import Any, NamedTuple

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files, nunjucks
from promptdiff.authoring.importing.promptfoo.code_files import code_path
from promptdiff.authoring.importing.reading import read_bytes
from promptdiff.errors import Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.suite.format.loading import names_file
from promptdiff.suite.reader import WrittenBinding

_PASSES = 5  # promptfoo's depth of variables within variables


class Values(NamedTuple):
    values: Keys
    files: dict[str, str]  # of those that are a file's text, by the path that the suite names
    images: list[str]  # that are attached to the message
    makers: list[str]  # the references to code that makes one

    @property
    def unknown(self) -> list[str]:
        """The names of those that only `build` can give a value."""
        return [k for k, value in self.values.items() if isinstance(value, nunjucks.MadeByCode)]


def read_variables(
    draft: Draft, written: Keys, folder: str, place: str, attachable: set[str]
) -> Values:
    """An image under one of the `attachable` names is sent as an image, and not as its text."""
    values: Keys = {}
    images = []
    makers: list[str] = []
    paths: dict[str, str] = {}
    for name, value in written.items():
        if name in attachable and files.is_file(value) and _kind(value).startswith("image/"):
            images.append(draft.relative(files.path_of(folder, value)))
            value = ""
        if files.is_file(value) and files.is_code(value):
            code_path(folder, value)
            makers.append(value := nunjucks.MadeByCode(value))
        elif isinstance(value, str) and (value.startswith("package:") or files.is_file(value)):
            value, path = _from_file(draft, name, value, folder)
            paths |= {name: path} if path else {}
        values[name] = value.removesuffix("\n") if type(value) is str else value
    for _ in range(_PASSES):
        for name, value in values.items():
            if type(value) is str and (filled := _filled(value, values)) is not value:
                values[name] = filled
                if filled != value and name in paths:
                    del paths[name]
                    draft.changed(
                        place, "A variable's file has placeholders, so its text is copied"
                    )
    if paths:
        draft.changed(place, "A variable that is read from a file keeps the file's last line end")
    return Values(values, paths, images, makers)


def as_bindings(draft: Draft, variables: Values) -> Keys:
    def binding(name: str, value: Any) -> Any:
        if name in variables.files:
            return {"file": variables.files[name]}
        if isinstance(value, str):
            value = str(value)
            is_file = names_file(DiskSource(), draft.folder, value)
            is_unclear = is_file or WrittenBinding(name, value, is_file).is_path_like
        else:
            is_unclear = isinstance(value, dict) and set(value) in ({"text"}, {"file"})
        return {"text": value} if is_unclear else "" if value is None else value

    bindings = {name: binding(name, value) for name, value in variables.values.items()}
    templates = [
        name for name in variables.unknown if variables.values[name] not in variables.makers
    ]
    return bindings | ({"_templates": templates} if templates else {})


def _filled(value: str, values: Keys) -> str:
    """One that names an unset variable is plain text. What Jinja cannot fill is left to `build`."""
    if "{" not in value:
        return value
    nunjucks.refuse_environment(value)
    try:
        names = nunjucks.names_in(value)
    except NotCarried:
        names = nunjucks.printed_names(value)
    try:
        return nunjucks.rendered(value, values) if names and names <= values.keys() else value
    except NotCarried:
        return nunjucks.MadeByCode(value)


def _kind(path: str) -> str:
    return mimetypes.guess_type(path.removeprefix(files.FILE))[0] or ""


def _from_file(draft: Draft, name: str, written: str, folder: str) -> tuple[str, str | None]:
    if not files.is_file(written):
        raise NotCarried(f"its variable {name} comes from an npm package")
    path = files.path_of(folder, written)
    kind = _kind(path)
    if kind == "application/pdf" or kind.startswith(("audio/", "video/")):
        raise NotCarried(f"its variable {name} is a PDF, audio or video file")
    if path.endswith((".yaml", ".yml")):
        return json.dumps(files.document_in(path), ensure_ascii=False, separators=(",", ":")), None
    if not kind.startswith("image/"):
        return files.text_in(path).strip(), draft.relative(path)
    try:
        data = read_bytes(path)
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None
    address = f"data:{kind};base64,{base64.b64encode(data).decode()}"
    return address, draft.add_text(f"image-{hashlib.sha256(data).hexdigest()[:8]}.txt", address)
