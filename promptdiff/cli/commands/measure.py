"""`promptdiff measure`."""

import os
from argparse import Namespace

from promptdiff.cli.harness_flags import SuiteCommand, add_suite_flags, given, located
from promptdiff.cli.parsing import Parser
from promptdiff.suite.arm.arm import keys_of_arm, read_arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds
from promptdiff.suite.bench.calibration import require_calibrated


def add_arguments(parser: Parser) -> None:
    add_suite_flags(parser)
    parser.values("--skill", name="FILE", help="a skill, in place of the suite's")


def run(arguments: Namespace) -> int:
    command = SuiteCommand(arguments)
    bench = command.bench()
    keys = keys_of_arm(command.suite.keys, "baseline")
    keys = given(keys, skills=located(command.folder, arguments.skill))
    arm = read_arm(command.source, command.suite, keys)
    for judge in bench.judges:
        require_calibrated(judge, arm.access)
    job = assemble(
        *(command.source, command.suite, bench, None, arm),
        rules="measure",
        kinds=literal_kinds(bench, first="target"),
        environment=os.environ,
    )
    result = command.evaluate(job)
    return command.finish(job, result, None, arm)
