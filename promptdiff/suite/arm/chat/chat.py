"""What every format of chat file comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from promptdiff.contracts.request import Function, Message
from promptdiff.files.documents import Step
from promptdiff.suite.arm.chat.parameters import Api
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.filling import placeholders
from promptdiff.suite.templates.template import Template, Variables


@dataclass(frozen=True, kw_only=True, eq=False)
class Chat:
    """Reading one needs no extra and renders nothing, so that `verify` can work out its digest."""

    origin: str
    identity: Any  # what stands for it in a manifest
    templates: tuple[Template, ...]
    model: str | None = None
    provider: str | None = None  # in the format's own words
    api: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # by the names that the file uses
    defaults: dict[str, Any] = field(default_factory=dict)
    required: tuple[str, ...] = ()  # variables that the file declares, and that need a value
    thread: str | None = None  # the variable that stands for the earlier turns
    # The keys that its format gives no meaning, each by the steps that lead to it.
    unread: dict[tuple[Step, ...], Any] = field(default_factory=dict)

    def model_at(self, base_url: str | None) -> str | None:
        """The name that this endpoint knows its model by."""
        return self.model

    def turns(self, render: Render, variables: Variables, history: list[Message]) -> list[Message]:
        """The rendered turns, with a scenario's earlier ones in the place that the format has."""
        raise NotImplementedError

    def parameters(self, api: Api, overridden: Mapping[str, Any]) -> dict[str, Any]:
        """In the chat-completions shape. `overridden` has the suite's own."""
        raise NotImplementedError

    def functions(self, api: Api, listed: Sequence[Function]) -> tuple[Function, ...]:
        """`listed` are the suite's own."""
        raise NotImplementedError

    @property
    def user_text(self) -> str:
        """The source of its last turn, if that is the user's."""
        raise NotImplementedError

    @property
    def takes_further_turn(self) -> bool:
        """Whether a user's message may follow it, in place of filling a variable."""
        return not self.user_text

    def variables(self, render: Render) -> set[str]:
        return {name for template in self.templates for name in placeholders(template, render)}


def with_history(turns: list[Message], history: list[Message]) -> list[Message]:
    """Earlier turns go before the user's last one."""
    cut = len(turns) - (bool(turns) and turns[-1]["role"] == "user")
    return [*turns[:cut], *history, *turns[cut:]]


def with_listed(own: Sequence[Function], listed: Sequence[Function]) -> tuple[Function, ...]:
    names = {function.name for function in own}
    return (*own, *(function for function in listed if function.name not in names))
