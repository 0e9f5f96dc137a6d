"""Where each of a job's calls goes, with which credentials, and at what price."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace as replace_keys

from promptdiff.contracts.checks import ModelCheck
from promptdiff.contracts.headers import headers_id
from promptdiff.contracts.job import Access, Job, Role
from promptdiff.contracts.order import Order
from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import Request
from promptdiff.engine.calls.access import access_for
from promptdiff.engine.calls.pricing import Tariff, known_tariff, listed_tariff, needs_no_price
from promptdiff.errors import Refusal
from promptdiff.masking import VARIABLE, Secrets
from promptdiff.runners.registry import RUNNERS, RunnerKind

_FORWARDED_AT_ONCE = 16
_THE_MODEL = "the model"  # an application names its model only when it calls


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
    listed: bool = False  # the tariff is from the suite's `pricing`
    needs_usage: bool = False
    optional_params: Mapping[str, Any] = field(default_factory=dict)
    lacking: str = ""  # which key is not set; that is an error only once a call is needed
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers_id: str = ""
    secrets: Secrets = field(default_factory=dict, repr=False)  # all of the job's
    # Of an application: where each provider's calls go on to, and the same priced for a model.
    upstreams: Mapping[str, "Route"] = field(default_factory=dict)
    priced: Callable[[str, str], "Route"] | None = None

    def onward(self, provider: str, model: str) -> "Route":
        """Raises Refusal if the call cannot be priced."""
        assert self.priced
        return self.priced(provider, model)

    @property
    def free(self) -> bool:
        return not (self.tariff or self.upstreams) and self.kind.billing != "reported"

    def cost(self, reply: Reply) -> float:
        """At this job's prices, also for a cached reply, so that a new price is no regression.

        Each request is priced alone, since a price may depend on the request's size.
        """
        if reply.steps:
            return sum(self.onward(s.provider, s.model).cost(s.reply) for s in reply.steps)
        if reply.cost_usd is not None:
            return reply.cost_usd
        if self.tariff is None or (reply.self_hosted and not self.listed):
            return 0.0
        return sum(map(self.tariff, reply.usage_by_request), 0.0)


class Routes:
    """Building a route raises Refusal if its calls could not be made or priced."""

    def __init__(self, job: Job, order: Order) -> None:
        self.warnings: dict[str, None] = {}
        self.secrets: Secrets = {}
        self._limits_cost = any(check.reads_cost for each in job.scenarios for check in each.checks)
        for access in job.transport.access:
            self.secrets |= RUNNERS[access.runner].secrets(
                order.environment, access.base_url, access.api_key_env, access.headers
            )
        self._moment = datetime.now(UTC)  # some prices change with the hour
        self._job = job
        self._order = order
        self._routes: dict[tuple[str | None, ...], Route] = {}

    def all(self) -> list[Route]:
        return list(self._routes.values())

    def of(self, target: Request | ModelCheck, role: Role) -> Route:
        access = access_for(target, role, self._job.transport.access)
        key = (
            target.runner,
            target.base_url,
            target.model,
            access.role,
            headers_id(access.headers),
            target.app.provider if isinstance(target, Request) and target.app else None,
        )
        if key not in self._routes:
            self._routes[key] = self._route(target, role, access)
        return self._routes[key]

    def _route(self, target: Request | ModelCheck, role: Role, access: Access) -> Route:
        kind = RUNNERS[target.runner]
        if isinstance(target, Request) and target.app:
            return self._app_route(target, role, access)
        route = self._unpriced(target.runner, kind, replace_keys(access, base_url=target.base_url))
        optional = target.optional_params if isinstance(target, Request) else {}
        return self._priced(replace(route, optional_params=optional), target.model, role)

    def _app_route(self, request: Request, role: Role, access: Access) -> Route:
        assert request.app
        kind, environment, upstreams = RUNNERS[request.runner], self._order.environment, {}

        def first_set(names: tuple[str, ...]) -> str:
            return next(filter(environment.get, names), names[0])

        for name, provider in kind.providers.items():
            is_meant = request.app.provider in (None, name)
            own = (
                replace_keys(access, base_url=request.base_url) if is_meant else Access(runner=name)
            )
            as_provider = kind._replace(
                url_variable=first_set(provider.url_variables),
                key_variable=first_set(provider.key_variables),
                concurrency=_FORWARDED_AT_ONCE,
            )
            upstreams[name] = self._unpriced(name, as_provider, own)
        return Route(
            endpoint=Endpoint(request.runner, None),
            kind=kind,
            model=request.model,
            concurrency=self._concurrency(kind),
            secrets=self.secrets,
            upstreams=upstreams,
            priced=cache(lambda name, model: self._priced(upstreams[name], model, role)),
        )

    def _concurrency(self, kind: RunnerKind) -> int:
        return self._order.concurrency or self._job.transport.concurrency or kind.concurrency

    def _unpriced(self, name: str, kind: RunnerKind, access: Access) -> Route:
        environment = self._order.environment
        url = access.base_url or environment.get(kind.url_variable or "") or None
        endpoint = Endpoint(name, url and url.strip().rstrip("/"))
        if not url and (example := kind.url_in(None)):
            raise Refusal(
                f"An arm or a judge on {name} needs its own `baseUrl`, which names the region, "
                f"such as {example}."
            )
        if kind.takes_endpoint:
            _check_url(endpoint.url, "baseUrl" if access.base_url else kind.url_variable, kind)
        route = Route(
            endpoint=endpoint,
            kind=kind,
            model="",
            concurrency=self._concurrency(kind),
            secrets=self.secrets,
        )
        # A judge may have an endpoint of its own and no access listed for it.
        self.secrets |= kind.secrets(environment, access.base_url, access.api_key_env, {})
        return self._with_access(route, access) if kind.takes_endpoint else route

    def _priced(self, route: Route, model: str, role: Role) -> Route:
        by_token = route.kind.billing == "tokens"
        tariff, needs_usage = self._tariff(model, route, role) if by_token else (None, False)
        return replace(
            route,
            model=model,
            tariff=tariff,
            listed=model in (self._job.transport.pricing or ()),
            needs_usage=needs_usage,
            lacking=route.lacking.replace(_THE_MODEL, model),
        )

    def _with_access(self, route: Route, access: Access) -> Route:
        kind, url, environment = route.kind, route.endpoint.url, self._order.environment
        key_variable = access.api_key_env or kind.key_variable or ""
        key = environment.get(key_variable, "").strip()
        used = [name for value in access.headers.values() for name in VARIABLE.findall(value)]
        unset = {name: "`headers` needs it" for name in used if name not in environment}
        if not key and (access.api_key_env or not (url or access.headers)):
            unset[key_variable] = f"it should hold the key for {_THE_MODEL}"
        lacking = [
            f"The environment variable {name} is not set: {why}." for name, why in unset.items()
        ]
        headers = {
            name: VARIABLE.sub(lambda found: environment.get(found[1], "").strip(), value)
            for name, value in access.headers.items()
        }
        return replace(
            route,
            api_key=key or None,
            headers=headers,
            headers_id=headers_id(access.headers),
            lacking=" ".join(lacking),
        )

    def _tariff(self, model: str, route: Route, role: Role) -> tuple[Tariff | None, bool]:
        """The tariff, and whether a reply with no token counts is an error."""
        job, pricing = self._job, self._job.transport.pricing
        gated = job.rules == "gate"
        example = f"pricing: {{{model}: {{input: USD, output: USD}}}}, per million tokens"
        if pricing and model in pricing:
            return listed_tariff(pricing[model]), True
        # An application may call any model, so its `pricing` need list only the unknown ones.
        must_list = pricing is not None and job.scenarios[0].proposed.app is None
        if must_list and (role == "proposed" or (role == "baseline" and not gated)):
            raise Refusal(f"`pricing` has no entry for {model}. Add it: {example}.")
        policy = job.policy.tolerances if job.policy and gated and role != "judge" else ()
        judged = any(rule.metric == "cost_per_run" for rule in policy)
        limited = role != "judge" and self._limits_cost
        kind, url = route.kind, route.endpoint.url
        if kind.has_known_models and (
            tariff := known_tariff(model, url, self._moment, kind.sold_by)
        ):
            return tariff, judged or limited
        if not needs_no_price(url):
            if limited:
                raise Refusal(
                    f"No price is known for {model}, so `costUsd` could not fail. Set {example}."
                )
            if judged:
                raise Refusal(
                    f"No price is known for {model}, so its cost cannot be gated. "
                    f"Set {example}, or gate: {{cost_per_run: false}}."
                )
            self.warnings[f"{model} has no price, so it counts as $0 and no budget holds."] = None
        return None, False


def _check_url(url: str | None, origin: str | None, kind: RunnerKind) -> None:
    try:
        parts = urlsplit(url or "")
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if url and not sound:
        example = kind.url_in(None) or "http://localhost:11434/v1"
        raise Refusal(f"{origin} is not a URL. Write one like {example}.")
