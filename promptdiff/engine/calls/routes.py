"""Where each of a job's calls goes, with which credentials, and at what price."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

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

    @property
    def free(self) -> bool:
        return self.tariff is None and self.kind.billing != "reported"

    def cost(self, reply: Reply) -> float:
        """At this job's prices, also for a cached reply, so that a new price is no regression.

        Each request is priced alone, since a price may depend on the request's size.
        """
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
        )
        if key not in self._routes:
            self._routes[key] = self._route(target, role, access)
        return self._routes[key]

    def _route(self, target: Request | ModelCheck, role: Role, access: Access) -> Route:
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
            listed=target.model in (self._job.transport.pricing or ()),
            needs_usage=needs_usage,
            optional_params=target.optional_params if isinstance(target, Request) else {},
            secrets=self.secrets,
        )
        # A judge may have an endpoint of its own and no access listed for it.
        self.secrets |= kind.secrets(environment, target.base_url, access.api_key_env, {})
        return self._with_access(route, access) if kind.takes_endpoint else route

    def _with_access(self, route: Route, access: Access) -> Route:
        kind, url, environment = route.kind, route.endpoint.url, self._order.environment
        key_variable = access.api_key_env or kind.key_variable or ""
        key = environment.get(key_variable, "").strip()
        used = [name for value in access.headers.values() for name in VARIABLE.findall(value)]
        unset = {name: "`headers` needs it" for name in used if name not in environment}
        if not key and (access.api_key_env or not (url or access.headers)):
            unset[key_variable] = f"it should hold the key for {route.model}"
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
        if tariff := known_tariff(model, endpoint.url, self._moment):
            return tariff, judged
        if not needs_no_price(endpoint.url):
            if judged:
                raise Refusal(
                    f"No price is known for {model}, so its cost cannot be gated. "
                    f"Set {example}, or gate: {{cost_per_run: false}}."
                )
            self.warnings[f"{model} has no price, so it counts as $0 and no budget holds."] = None
        return None, False


def _check_url(url: str | None, origin: str | None) -> None:
    try:
        parts = urlsplit(url or "")
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if url and not sound:
        raise Refusal(f"{origin} is not a URL. Write one like http://localhost:11434/v1.")
