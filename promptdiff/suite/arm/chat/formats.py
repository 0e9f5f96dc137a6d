"""Reads a chat file with the reader for its format."""

from promptdiff.errors import Refusal
from promptdiff.files.documents import DOCUMENT_SUFFIXES, parse_document
from promptdiff.suite.arm.chat.chat import Chat
from promptdiff.suite.arm.chat.dotprompt import read_dotprompt
from promptdiff.suite.arm.chat.plain import read_plain
from promptdiff.suite.arm.chat.prompty import read_prompty
from promptdiff.suite.reader import Reader


def read_chat(reader: Reader, written: str) -> Chat:
    if reader.has_selector(written):
        path, value = reader.selected(written)
        return read_plain(reader, value, path, written.partition("#")[2])
    if written.lower().endswith(".prompty"):
        return read_prompty(reader, written)
    if written.lower().endswith(".prompt"):
        return read_dotprompt(reader, written)
    path, text = reader.text(written)
    if not path.lower().endswith(DOCUMENT_SUFFIXES):
        raise Refusal(
            f"{path} is not JSON, YAML, TOML, Prompty or Dotprompt. Name a text file with `agent`, "
            "and a list of turns in Python as FILE#NAME."
        )
    return read_plain(reader, parse_document(text, path), path, "")
