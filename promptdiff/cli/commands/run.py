"""`promptdiff run`."""

import os
from argparse import ArgumentTypeError, Namespace

from msgspec.structs import replace

from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.harness_flags import add_arm_flags, with_flags
from promptdiff.cli.parsing import Parser, assignment, dollars
from promptdiff.cli.terminal import say, tell
from promptdiff.contracts.result import Result
from promptdiff.errors import PASSED, Refusal, Unfinished
from promptdiff.files.disk import DiskSource
from promptdiff.report.content import numbers
from promptdiff.suite.arm.arm import read_arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import read_bench
from promptdiff.suite.format.keys import Pricing, Render, Suite
from promptdiff.suite.format.loading import SuiteFile


def add_arguments(parser: Parser) -> None:
    add_arm_flags(parser, required=True)
    parser.value("--prompt", "TEXT", "the user's message")
    parser.value("--prompt-file", "FILE", "a file that holds it")
    parser.values("--skill", name="FILE", help="a skill")
    parser.values("--image", name="FILE", help="an image to attach")
    parser.values(
        "--var", name="NAME=VALUE", help="bind a placeholder to text or a file", type=assignment
    )
    parser.value("--price", "IN,OUT", "USD per million tokens", type=_price)
    parser.value("--max-total-usd", "X", "for all calls together", type=dollars)
    parser.switch("--clean-sandbox", help="remove the sandbox, also in artifact mode")


def run(arguments: Namespace) -> int:
    if (arguments.prompt is None) == (arguments.prompt_file is None):
        raise Refusal("Give either --prompt or --prompt-file.")
    if arguments.keep_sandbox and arguments.clean_sandbox:
        raise Refusal("--keep-sandbox and --clean-sandbox disagree. Keep one.")
    keys = Suite(
        name="run",
        runs=1,
        prompt=arguments.prompt,
        prompt_file=arguments.prompt_file,
        skills=arguments.skill,
        images=arguments.image or [],
        render=Render(vars=dict(arguments.var)) if arguments.var else None,
        pricing={arguments.model: arguments.price} if arguments.price else None,
    )
    keys = with_flags(keys, arguments, "")
    if keys.mode == "artifact" and not arguments.clean_sandbox:
        keys = replace(keys, sandbox=replace(keys.sandbox, keep=True))
    source, suite = DiskSource(), SuiteFile("", keys)
    bench, arm = read_bench(source, suite), read_arm(source, suite, keys)
    job = assemble(
        *(source, suite, bench, None, arm),
        rules="measure",
        kinds={"run": "compare"},
        environment=os.environ,
    )
    evaluator = Evaluator(daemon=False, cache_folder=None, max_total_usd=arguments.max_total_usd)
    (result,) = evaluator([job])
    if result.errors:
        raise Unfinished(result.errors[0])
    _print(result)
    return PASSED


def _print(result: Result) -> None:
    arm = result.scenarios[0].proposed
    (output,) = arm.outputs
    if output.failures:  # with no grader, only the provider can have failed it
        raise Unfinished(f"There is no answer: {output.failures[0]}")
    for warning in result.warnings:
        tell(f"warning: {warning}")
    facts = {
        "cost": numbers.dollars(arm.cost_usd),
        "turns": f"{arm.mean_turns:g}",
        "time": numbers.duration(arm.mean_latency_ms),
        "models": ", ".join(result.proposed.reported_models) if result.proposed else "",
        "truncated": output.truncated and f"hit {output.truncated}",
        "sandbox": output.sandbox,
    }
    say(f"{output.text}\n")
    say("\n".join(f"{name}: {value}" for name, value in facts.items() if value))


def _price(text: str) -> Pricing:
    if text.count(",") != 1:
        raise ArgumentTypeError("write it as IN,OUT, such as 0.15,0.60")
    price_in, price_out = map(dollars, text.split(","))
    return Pricing(input=price_in, output=price_out)
