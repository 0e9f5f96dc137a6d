"""`git promptdiff completion`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.registry import COMMANDS, parser_for
from promptdiff.errors import PASSED

_OFFERS = """\
_promptdiff_offers() {{
    case "$1 $2" in
{cases}
    esac
}}
"""
# Git's own completion, in bash and in zsh, calls the function named after the subcommand.
_BASH = """\
_promptdiff() {
    local first=1
    [ "${COMP_WORDS[0]##*/}" = git ] && first=2
    local command=${COMP_WORDS[first]}
    [ "$COMP_CWORD" -gt "$first" ] || command=
    local offers=$(_promptdiff_offers "$command" "${COMP_WORDS[COMP_CWORD - 1]}")
    COMPREPLY=($(compgen -W "$offers" -- "${COMP_WORDS[COMP_CWORD]}"))
}
_git_promptdiff() { _promptdiff; }
complete -o default -F _promptdiff promptdiff git-promptdiff
"""
_ZSH = """\
_git-promptdiff() {
    local command=${words[2]}
    (( CURRENT > 2 )) || command=
    compadd -- ${=$(_promptdiff_offers "$command" "${words[CURRENT - 1]}")} || _files
}
compdef _git-promptdiff promptdiff git-promptdiff
"""


def add_arguments(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"))


def run(arguments: Namespace) -> int:
    cases = []
    for name in (*COMMANDS, ""):
        start, words = f'"{name} "' if name else "*' '", [] if name else list(COMMANDS)
        for action in parser_for(name).actions():
            choices = list(action.choices or ())
            words += action.option_strings or choices
            if action.option_strings and action.nargs != 0:
                flags = "|".join(f"{start}{flag}" for flag in action.option_strings)
                cases.append(f"    {flags}) echo '{' '.join(choices)}' ;;")
        cases.append(f"    {start}*) echo '{' '.join(words)}' ;;")
    print(
        _OFFERS.format(cases="\n".join(cases)) + (_BASH if arguments.shell == "bash" else _ZSH),
        end="",
    )
    return PASSED
