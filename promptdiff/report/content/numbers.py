"""How every report writes a number."""

import math
from collections.abc import Callable

MISSING = "n/a"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def fraction(passes: int, runs: int) -> str:
    return f"{passes}/{runs}"


def percent(share: float) -> str:
    """Never rounds up to 100% or down to 0%."""
    if 0.99 < share < 1:
        return f"{min(share * 100, 99.9):.3g}%"
    if 0 < share < 0.01:
        return f"{max(share * 100, 0.1):.1f}%"
    return f"{share:.0%}"


def points(change: float) -> str:
    """The size of a change in a pass rate, in percentage points."""
    return percent(abs(change)).removesuffix("%")


def signed_points(change: float) -> str:
    return _sign(change) + points(change)


def score(value: float, extra: int = 0) -> str:
    decimals = 2 if value == 0 else max(2, -math.floor(math.log10(abs(value))))
    return f"{value:.{min(decimals, 6) + extra}f}"


def dollars(usd: float, extra: int = 0) -> str:
    """Cents where they say enough, else two significant digits."""
    if usd == 0:
        return "$0"
    decimals = min(max(2, 1 - math.floor(math.log10(abs(usd)))), 9) + extra
    whole, _, part = f"{usd:,.{decimals}f}".partition(".")
    return f"${whole}.{part.rstrip('0').ljust(2, '0')}"


def duration(milliseconds: float, extra: int = 0) -> str:
    if milliseconds < 999.5:
        return f"{milliseconds:.{extra + (0 < milliseconds < 1)}f} ms"
    if milliseconds < 120_000 or extra:
        return f"{milliseconds / 1000:.{1 + extra}f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s"


def p_value(p: float) -> str:
    if p < 0.0001:
        return "p < 0.0001"
    return f"p = {p:.{4 if p < 0.01 else 3 if p < 0.1 else 2}f}"


_UNITS: dict[str, Callable[[float, int], str]] = {
    "cost_per_run": dollars,
    "p95_latency_ms": duration,
}


def metric_value(metric: str, value: float | None, extra: int = 0) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return _UNITS.get(metric, score)(value, extra)


def metric_change(metric: str, change: float) -> str:
    return _sign(change) + metric_value(metric, abs(change))


def metric_pair(metric: str, before: float | None, after: float | None) -> tuple[str, str]:
    """Adds a digit or two where rounding would hide that the values differ."""
    for extra in range(3):
        pair = metric_value(metric, before, extra), metric_value(metric, after, extra)
        if pair[0] != pair[1]:
            return pair
    return metric_value(metric, before), metric_value(metric, after)


def _sign(change: float) -> str:
    return "+" if change > 0 else "−" if change < 0 else ""
