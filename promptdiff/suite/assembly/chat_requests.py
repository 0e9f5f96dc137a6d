"""Fills a chat file with a scenario."""

from functools import cached_property
from typing import Any

from promptdiff.contracts.request import Function, Message, user_turn
from promptdiff.errors import Refusal, within
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.arm.built_requests import BuiltRequest, read_request
from promptdiff.suite.arm.chat.chat import Chat
from promptdiff.suite.arm.chat.parameters import Api, for_api, snake_case
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.template import Variables


class ChatWriter:
    def __init__(self, arm: Arm, chat: Chat) -> None:
        self._arm = arm
        self._chat = chat
        self._render = arm.keys.render or Render()
        self._names = chat.variables(self._render)

    def variables(self, variables: Variables, prompt: str | None) -> Variables:
        if prompt is not None and self._render.input in self._names:
            variables = variables.with_input(prompt, self._render.input)
        return variables.with_defaults(self._chat.defaults)

    def request(
        self, variables: Variables, prompt: str | None, history: list[Message], column: str | None
    ) -> BuiltRequest:
        """Its turns, without `settings`. `column` is a dataset's that the prompt comes from."""
        chat, variables = self._chat, self.variables(variables, prompt)
        if missing := [n for n in chat.required if n in self._names and n not in variables]:
            raise variables.unbound(missing, chat.origin)
        is_placed = self._render.input in self._names or column in {n.lower() for n in self._names}
        follows = prompt is not None and not is_placed
        if follows and (not chat.takes_further_turn or self._render.input != Render().input):
            names = ", ".join(sorted(self._names)) or "none"
            raise Refusal(
                f"{chat.origin} has no `{self._render.input}` placeholder for the prompt. Set "
                f"`render.input` to the variable that takes it (it has {names}), or give values "
                "under `render.vars` in place of `prompt`."
            )
        turns = chat.turns(self._render, variables, history)
        turns += [user_turn(prompt or "")] if follows else []
        if not (self._names or history or follows) and chat.takes_further_turn:
            raise Refusal("needs a `prompt`.")
        return read_request({"messages": turns}, chat.origin)

    @cached_property
    def settings(self) -> tuple[dict[str, Any], tuple[Function, ...]]:
        """The suite's own parameters win, and one that is null is left out."""
        arm, chat, kind = self._arm, self._chat, RUNNERS[self._arm.keys.runner]
        api: Api = "responses" if arm.api == "responses" else "chat"
        api = "anthropic" if arm.keys.runner == "anthropic" else api
        with within(chat.origin):
            taken = {snake_case(name) for name in arm.params}
            written = chat.parameters(api, arm.params)
            own = for_api({n: value for n, value in written.items() if n not in taken}, api)
            params = {n: value for n, value in (own | arm.params).items() if value is not None}
            for name in own.keys() & params.keys():
                if isinstance(params[name], str) and params[name].lower().startswith("${env:"):
                    raise Refusal(f"{name} comes from the environment. Set `requestParams.{name}`.")
            params.pop("stream", None)
            if params and not kind.request_params:
                raise Refusal(
                    f"{arm.keys.runner} cannot send its {', '.join(params)}. Set `runner` to "
                    "openai or anthropic."
                )
            return params, chat.functions(api, arm.functions)
