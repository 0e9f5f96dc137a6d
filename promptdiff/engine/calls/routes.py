"""Where each of a job's calls goes, with which credentials, and at what price."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from promptdiff.contracts.checks import ModelCheck
from promptdiff.contracts.job import Access, Job, Role
from promptdiff.contracts.order import Order
from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import Request
from promptdiff.engine.calls.pricing import Tariff, is_local, known_tariff, listed_tariff
from promptdiff.errors import Refusal
from promptdiff.runners.registry import RUNNERS, RunnerKind

_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Endpoint(NamedTuple):
    runner: str
    url: str | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Route:
    endpoint: Endpoint
    kind: RunnerKind
    model: str
    concurrency: int
    tariff: Tariff | None = None
    needs_usage: bool = False
    lacking: str = ""  # which key is not set; that is an error only once a call is needed
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def free(self) -> bool:
        return self.tariff is None and self.kind.billing != "reported"

    def cost(self, reply: Reply) -> float:
        """Always at today's prices, so that a price change does not look like a regression."""
        if self.tariff and reply.usage:
            return self.tariff(reply.usage)
        return reply.cost_usd or 0.0


class Routes:
    """Building a route raises Refusal if its calls could not be made or priced."""

    def __init__(self, job: Job, order: Order) -> None:
        self.warnings: dict[str, None] = {}
        self._job = job
        self._order = order
        self._routes: dict[tuple[str, str | None, str, Role | None], Route] = {}

    def all(self) -> list[Route]:
        return list(self._routes.values())

    def of(self, target: Request | ModelCheck, role: Role) -> Route:
        key = (target.runner, target.base_url, target.model, self._access(target, role).role)
        if key not in self._routes:
            self._routes[key] = self._route(target, role)
        return self._routes[key]

    def _route(self, target: Request | ModelCheck, role: Role) -> Route:
        kind, environment = RUNNERS[target.runner], self._order.environment
        url = target.base_url or environment.get(kind.url_variable or "") or None
        endpoint = Endpoint(target.runner, url and url.strip().rstrip("/"))
        concurrency = self._order.concurrency or self._job.transport.concurrency or kind.concurrency
        if kind.takes_endpoint:
            _check_url(endpoint.url, "baseUrl" if target.base_url else kind.url_variable)
        by_token = kind.billing == "tokens"
        tariff, needs_usage = (
            self._tariff(target.model, endpoint, role) if by_token else (None, False)
        )
        route = Route(
            endpoint=endpoint,
            kind=kind,
            model=target.model,
            concurrency=concurrency,
            tariff=tariff,
            needs_usage=needs_usage,
        )
        return (
            self._with_access(route, self._access(target, role)) if kind.takes_endpoint else route
        )

    def _with_access(self, route: Route, access: Access) -> Route:
        kind, url, environment = route.kind, route.endpoint.url, self._order.environment
        key_variable = access.api_key_env or kind.key_variable or ""
        key = environment.get(key_variable, "").strip()
        used = [name for value in access.headers.values() for name in _VARIABLE.findall(value)]
        unset = {name: "`headers` needs it" for name in used if name not in environment}
        if not key and (access.api_key_env or not (url or access.headers)):
            unset[key_variable] = f"it should hold the key for {route.model}"
        lacking = [
            f"The environment variable {name} is not set: {why}." for name, why in unset.items()
        ]
        secrets = [key, *(environment.get(name, "").strip() for name in used), *_in_url(url or "")]
        headers = {
            name: _VARIABLE.sub(lambda found: environment.get(found[1], "").strip(), value)
            for name, value in access.headers.items()
        }
        return replace(
            route,
            api_key=key or None,
            headers=headers,
            secrets=tuple(filter(None, secrets)),
            lacking=" ".join(lacking),
        )

    def _access(self, target: Request | ModelCheck, role: Role) -> Access:
        here = (target.runner, target.base_url)
        matching = [
            access
            for access in self._job.transport.access
            if (access.runner, access.base_url) == here
        ]
        own = [access for access in matching if access.role == role]
        return next(iter(own or matching), Access(runner=target.runner))

    def _tariff(self, model: str, endpoint: Endpoint, role: Role) -> tuple[Tariff | None, bool]:
        """The tariff, and whether a reply with no token counts is an error."""
        job, pricing = self._job, self._job.transport.pricing
        gated = job.rules == "gate"
        example = f"pricing: {{{model}: {{input: USD, output: USD}}}}, per million tokens"
        if pricing and model in pricing:
            return listed_tariff(pricing[model]), True
        if pricing is not None and (role == "proposed" or (role == "baseline" and not gated)):
            raise Refusal(f"`pricing` has no entry for {model}. Add it: {example}.")
        policy = job.policy.tolerances if job.policy and gated and role != "judge" else ()
        judged = any(rule.metric == "cost_per_run" for rule in policy)
        if gated and (tariff := known_tariff(model, endpoint.url)):
            return tariff, judged
        if not is_local(endpoint.url):
            if judged:
                raise Refusal(
                    f"No price is known for {model}, so its cost cannot be gated. "
                    f"Set {example}, or gate: {{cost_per_run: false}}."
                )
            self.warnings[f"{model} has no price, so it counts as $0 and no budget holds."] = None
        return None, False


def _in_url(url: str) -> list[str]:
    parts = urlsplit(url)
    named = parse_qsl(parts.query)
    return [
        parts.password or "",
        *(v for name, v in named if re.search("(?i)key|token|sig|code", name)),
    ]


def _check_url(url: str | None, origin: str | None) -> None:
    try:
        parts = urlsplit(url or "")
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if url and not sound:
        raise Refusal(f"{origin} is not a URL. Write one like http://localhost:11434/v1.")
