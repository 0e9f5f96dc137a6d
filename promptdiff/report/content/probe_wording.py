"""What every format says about `coverage`, `blame` and `suggest`."""

from promptdiff.contracts.probes import Coverage, Instruction, Probe, Status
from promptdiff.report.content import numbers
from promptdiff.report.content.highlights import Tone
from promptdiff.report.content.wording import Remark, plan

TONES: dict[Status, Tone] = {"guarded": "good", "unguarded": "bad", "unknown": "warn"}


def margin(instruction: Instruction) -> str:
    if instruction.status == "unguarded":
        return f"unguarded, ~{instruction.tokens:,} tok"
    first, *others = instruction.scenarios or [instruction.status]
    return f"{first} +{len(others)}" if others else first


def share(found: Coverage) -> str:
    statuses = [each.status for each in found.instructions]
    total = numbers.count(len(statuses), "instruction")
    unknown = f", and {n:,} unknown" if (n := statuses.count("unknown")) else ""
    percent = numbers.percent(found.guarded_share or 0)
    return f"{statuses.count('guarded'):,} of {total} guarded ({percent}){unknown}."


def waste(found: Coverage) -> str:
    if not found.unguarded_tokens:
        return ""
    return (
        f"Unguarded: about {found.unguarded_tokens:,} tokens a call. "
        "Each needs a test, or may not be needed."
    )


def remarks(found: Probe) -> list[Remark]:
    return [
        *(Remark("Incomplete", text, "warn") for text in found.errors),
        *(Remark("Warning", text, "warn") for text in found.warnings),
        *(Remark("Note", text, "quiet") for text in found.notes),
    ]


def spending(found: Probe) -> str:
    if found.plan:
        return f"To go on: {plan(found.plan)}"
    if not found.calls and not found.cached_calls:
        return "No calls made"
    made = numbers.count(found.calls, "call")
    return f"{made} made, {found.cached_calls:,} cached, {numbers.dollars(found.cost_usd)}"
