"""What a shell command runs, as far as that can be read without running it."""

import posixpath
import re
import shlex
from collections.abc import Iterator

_INTERPRETER = re.compile(
    r"(ba|da|z|k)?sh|python[\d.]*|node|bun|deno|tsx|ruby|perl|php|pytest|bats|source|\."
)
_PREFIX = re.compile(r"!|\{|if|then|else|do|exec|env|time|uv|poetry|npx|bunx|run|\w+=.*|-.*")


def simple_commands(command: str) -> list[list[str]]:
    """The words of each, in order. Empty if the quotes do not balance."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace, lexer.whitespace_split = " \t", True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(";&|()\n"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    return [words for words in commands if words]


def scripts_run(command: str) -> Iterator[str]:
    """The files that it runs, as in `./check` or `sh check.sh`, and has not made itself."""
    earlier = ""
    for words in simple_commands(command):
        is_interpreted = False
        for word in words:
            if word == "-m":  # a module's name follows
                break
            if _INTERPRETER.fullmatch(posixpath.basename(word)):
                is_interpreted = True
            elif not _PREFIX.fullmatch(word):
                is_file = is_interpreted or "/" in word or word.endswith((".sh", ".py"))
                if is_file and posixpath.basename(word) not in earlier:
                    yield word
                break
        earlier += " ".join(words)
