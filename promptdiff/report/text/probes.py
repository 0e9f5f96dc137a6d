"""The terminal reports of `blame`, `coverage` and `suggest`."""

from collections.abc import Callable, Iterator
from itertools import groupby

from promptdiff.contracts.probes import Blame, Coverage, Draft, Hunk, P, Probe, ProbeReport
from promptdiff.contracts.probes import Suggestions as Suggested
from promptdiff.contracts.result import NextStep
from promptdiff.report.content import numbers, probe_wording
from promptdiff.report.content.safe_text import one_line, printable
from promptdiff.report.text import columns
from promptdiff.report.text.terminal import OUTPUT_LINES, STYLES, Block, Page, join

_WIDEST_MARGIN = 24
Steps = Callable[[P], list[NextStep]]


def render_blame(report: ProbeReport[Blame], steps: Steps[Blame], page: Page) -> str:
    def body(found: Blame) -> Iterator[Block]:
        guilty = sorted((each for each in found.hunks if each.guilty), key=lambda h: h.cause or 0)
        if guilty:
            hunks = numbers.count(len(found.hunks), "hunk")
            yield page.prose(f"{len(guilty):,} of {hunks} to blame", "bold")
        for _, group in groupby(guilty, lambda each: each.cause):
            yield _cause(list(group), page)
        if guilty and found.cured:
            cured = f"With {'those' if guilty[1:] else 'it'} undone, these recover"
            yield page.prose(f"{cured}: {', '.join(map(one_line, found.cured))}.", "")

    return _render(report, body, steps, page, f"{report.baseline} → {report.proposed}")


def _cause(hunks: list[Hunk], page: Page) -> Block:
    subject = "Only together, these make worse" if hunks[1:] else "This makes worse"
    lines = page.prose(f"{subject}: {', '.join(map(one_line, hunks[0].scenarios))}", "")
    for hunk in hunks:
        span = f"{hunk.start}" if hunk.start == hunk.end else f"{hunk.start}-{hunk.end}"
        lines.append(page.paint(f"    @@ {one_line(hunk.path)}:{span}", "cyan"))
        for text, mark, style in ((hunk.before, "-", "red"), (hunk.after, "+", "green")):
            shown = text if hunk.before.split() != hunk.after.split() else repr(text)
            lines += page.quote(shown, f"    {mark} ", style, None) if shown else []
    return lines


def render_coverage(report: ProbeReport[Coverage], steps: Steps[Coverage], page: Page) -> str:
    def body(found: Coverage) -> Iterator[Block]:
        if found.plan:
            yield page.prose(f"{numbers.count(len(found.instructions), 'instruction')}.", "")
        elif found.instructions:
            yield from _margins(found, page)
            summary = page.prose(probe_wording.share(found), "bold")
            yield summary + (page.prose(w, "") if (w := probe_wording.waste(found)) else [])

    return _render(report, body, steps, page)


def _margins(found: Coverage, page: Page) -> Iterator[Block]:
    margins = [
        columns.clip(one_line(probe_wording.margin(each)), _WIDEST_MARGIN)
        for each in found.instructions
    ]
    width = max(map(columns.columns, margins))
    digits = len(str(max(row.line for row in found.rows)))
    for path, rows in groupby(found.rows, lambda row: row.path):
        lines, previous = [f"  {page.paint(one_line(path), 'cyan')}"], None
        for row in rows:
            margin, style = "", "dim"
            if row.instruction is not None:
                margin = margins[row.instruction] if row.instruction != previous else "  ⋮"
                style = STYLES[probe_wording.TONES[found.instructions[row.instruction].status]]
            previous, number = row.instruction, str(row.line)
            room = max(page.width - width - digits - 7, 20)
            for piece in columns.fold_at_spaces(printable(row.text).expandtabs(4).rstrip(), room):
                left = page.paint(columns.pad(margin, width), style)
                lines.append(f"  {left}  {number:>{digits}} │ {piece}".rstrip())
                margin = number = ""
        yield lines


def render_suggestions(report: ProbeReport[Suggested], steps: Steps[Suggested], page: Page) -> str:
    """All but the YAML of the kept drafts."""

    def body(found: Suggested) -> Iterator[Block]:
        if not found.drafted:
            if not (found.errors or found.plan):
                yield page.prose("No instruction needs a scenario.", "")
            return
        drafts, model = numbers.count(found.drafted, "draft"), one_line(found.model)
        unguarded = numbers.count(found.unguarded, "unguarded instruction")
        summary = page.prose(f"Kept {len(found.kept)} of {drafts} by {model}, for {unguarded}.", "")
        if reasons := ", ".join(f"{why} ({n})" for why, n in found.discarded.items()):
            summary += page.labelled("Discarded", reasons, "")
        yield summary
        yield [line for draft in found.kept for line in page.prose(_proof(draft), "green")]
        yield from (_possible_bug(draft, page) for draft in found.possible_bugs)
        if found.written:
            yield page.prose(f"Added to {one_line(found.path)}. Read them before you commit.", "")

    return _render(report, body, steps, page)


def _proof(draft: Draft) -> str:
    is_target, place = "kind" in draft.scenario, f"{one_line(draft.path)}:{draft.line}"
    without = numbers.fraction(*draft.passes_without or (0, 0))
    other = "before the edit" if is_target else f"without {place}"
    return f"{draft.scenario['name']}: passes {numbers.fraction(*draft.passes)}, {without} {other}"


def _possible_bug(draft: Draft, page: Page) -> Block:
    place, runs = f"{one_line(draft.path)}:{draft.line}", numbers.fraction(*draft.passes)
    said = f"{place} may not be followed, or the draft is wrong. It passes {runs}."
    lines = page.labelled("Possible bug", said, "yellow")
    lines += page.quote(draft.instruction, "    │ ", "", OUTPUT_LINES)
    message = draft.scenario.get("prompt") or str(draft.scenario.get("render"))
    lines += page.quote(message, "    > ", "dim", OUTPUT_LINES)
    lines += page.quote(draft.output, "    + ", "", OUTPUT_LINES)
    return lines + page.quote("\n".join(draft.failures), "    ✗ ", "red", OUTPUT_LINES)


def _render(
    report: ProbeReport[P],
    body: Callable[[P], Iterator[Block]],
    steps: Steps[P],
    page: Page,
    sides: str = "",
) -> str:
    blocks = [page.prose(note, "", "") for note in report.notes]
    for found in report.suites:
        blocks += [_heading(found, sides, page), *body(found)]
        spent = page.prose(probe_wording.spending(found), "dim")
        blocks += [page.remarks(probe_wording.remarks(found)) + spent]
        blocks += [page.next_steps(steps(found))]
    return join(blocks)


def _heading(found: Probe, sides: str, page: Page) -> Block:
    parts = (page.paint(one_line(found.name), "bold"), one_line(found.path), one_line(sides))
    return ["  ".join(filter(None, parts))]
