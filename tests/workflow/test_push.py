import json
import os

import pytest

from tests.support.endpoint import Answer
from tests.support.project import ORIGINAL, PROMPT, SUITE, Project, scenario

PRICED = {"scripted": {"input": 100, "output": 100}}


def work_on_main(project):
    branch = project.git("branch", "--show-current").stdout.strip()
    project.git("switch", "-q", "main")
    project.write("unrelated.txt", "x")
    project.commit()
    project.git("push", "-q")
    project.git("switch", "-q", branch)


def squash(project):
    project.git("reset", "-q", "--soft", "main")
    project.commit()


def cherry_pick(project):
    project.git("switch", "-qc", "picked", "main")
    project.git("cherry-pick", "main..feature")


REWRITES = {
    "amend": lambda project: (project.write("more.txt", "x"), project.commit("--amend")),
    "reword": lambda project: project.git("commit", "--amend", "-m", "Other words"),
    "squash": squash,
    "cherry-pick": cherry_pick,
    "merge": lambda project: project.git("merge", "--no-edit", "main"),
    "rebase": lambda project: project.git("rebase", "-q", "main"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edits", "rewrite"),
    [
        pytest.param(edits, name, marks=[] if (edits, name) == (2, "rebase") else pytest.mark.slow)
        for edits in (1, 2)
        for name in REWRITES
    ],
)
def test_passing_edits_push_on_their_samples_after_history_is_rewritten(
    project, remote, edits, rewrite
):
    project.git("switch", "-qc", "feature")
    for number in range(edits):
        project.edit(f"Rule {number}.")
        project.commit()
    if rewrite != "squash":
        work_on_main(project)
    project.calls()
    REWRITES[rewrite](project)
    project.git("push", "origin", "HEAD:refs/heads/feature")
    # Two edits together are a new comparison, which draws its own handful of baseline samples.
    assert project.calls() == {1: 0, 2: 10}[edits]

    project.promptdiff("daemon", "stop")
    fresh = project.clone(remote, "fresh", "-b", "feature", hooks=False)
    (suite,) = fresh.promptdiff("verify", "--json").json["suites"]
    assert (suite["verdict"], bool(suite["receipt"])) == ("pass", True)
    assert fresh.promptdiff("daemon", "status", "--json").json["pid"] is None


def test_changing_tests_and_adopting_a_suite_push_for_free(project, remote):
    project.write("other/triage.md", ORIGINAL)
    project.commit()
    project.git("push")
    project.suite("other/o.promptdiff.yaml")
    project.suite(scenarios=[scenario("refund")], gate={"task_success": {"tolerance": 0.5}})
    project.commit()
    verified = project.promptdiff("verify").text
    assert "scenario removed: login, thanks" in verified
    assert "task_success tolerance 0.01 → 0.5" in verified
    project.git("push")
    assert project.calls() == 0


def no_verify(project):
    project.edit("Be kind.")
    project.save()


def edit_after_the_evaluation(project):
    project.edit("Be kind.")
    project.commit()
    project.edit("And one more thing.")
    project.commit("--amend", "--no-verify")


def changed_model(project):
    project.suite(model="another")
    project.save()


def changed_bench(project):
    project.edit("Be kind.")
    project.promptdiff("--waive", "--reason", "no time")
    project.suite(runs=4)
    project.save()


@pytest.mark.parametrize(
    "slip",
    [
        no_verify,
        *(
            pytest.param(slip, marks=pytest.mark.slow)
            for slip in (edit_after_the_evaluation, changed_model, changed_bench)
        ),
    ],
)
def test_an_unevaluated_arm_is_refused_with_a_command_that_mends_it(project, remote, slip):
    slip(project)
    project.calls()
    refused = project.git("push", code=1)
    assert project.calls() == 0
    assert remote.id_of("main") != project.id_of("HEAD")
    project.promptdiff("verify", code=1)
    project.shell(refused.step("Evaluate it"))
    project.git("push")
    assert remote.receipts() == project.receipts()


def unchecked_then_harmless(project):
    project.edit("BREAK refund")
    project.save()
    project.edit("Be kind.")
    project.commit()


def small_cost_rises(project):
    project.suite(pricing=PRICED)
    project.write(PROMPT, "TOKENS 7")
    project.commit()
    project.write(PROMPT, "TOKENS 9")
    assert "Slow decay" in project.commit(code=1).text
    project.save()


def renamed_suite(project):
    project.git("mv", SUITE, "prompts/renamed.promptdiff.yaml")
    project.edit("BREAK refund")
    project.save()


def suite_added_a_commit_later(project):
    project.git("rm", "-q", SUITE)
    project.commit()
    project.git("push")
    project.edit("BREAK refund")
    project.commit()
    project.suite()
    project.commit()


def two_passing_edits(project):
    project.endpoint.script = lambda r: (
        "wrong" if "First" in r.system and "Last" in r.system else "right"
    )
    project.git("switch", "-qc", "side")
    project.edit("Last.")
    project.commit()
    project.git("switch", "-q", "main")
    project.write(PROMPT, f"First.\n{ORIGINAL}")
    project.commit()


def combined_by_merge(project):
    two_passing_edits(project)
    project.git("merge", "--no-edit", "--no-verify", "side")


def combined_by_rebase(project):
    two_passing_edits(project)
    project.git("rebase", "side")


@pytest.mark.parametrize(
    "slip",
    [
        unchecked_then_harmless,
        *(
            pytest.param(slip, marks=pytest.mark.slow)
            for slip in (
                small_cost_rises,
                renamed_suite,
                suite_added_a_commit_later,
                combined_by_merge,
                combined_by_rebase,
            )
        ),
    ],
)
def test_a_regression_against_production_ships_only_with_a_bypass(project, remote, slip):
    slip(project)
    refused = project.git("push", code=1)
    if "Evaluate it" in refused.text:
        refused = project.shell(refused.step("Evaluate it"), code=1)
        project.git("push", code=1)
    project.shell(refused.step("Ship it anyway").replace("…", "agreed with support"))
    verified = project.promptdiff("verify").text
    assert 'by Test User <test@example.invalid>: "agreed with support"' in verified
    project.git("push")


@pytest.mark.slow
def test_a_bad_ref_is_refused_when_it_comes_second_and_its_fix_works_from_another_branch(
    project, remote
):
    project.git("switch", "-qc", "bad")
    project.suite(model="another")
    project.save()
    project.git("switch", "-q", "main")
    project.write("a.txt", "a")
    project.commit()
    refused = project.git("push", "origin", "main", "bad", code=1)
    assert "production → bad" in refused.text
    project.shell(refused.step("Evaluate it"))
    project.git("push", "origin", "main", "bad")


def test_a_waived_edit_ships_with_the_endpoint_down(project, remote, model):
    model.script = lambda request: Answer(status=503)
    project.edit("Be kind.")
    project.git("add", "-A")
    project.promptdiff("--staged", "--waive", "--reason", "incident 42")
    project.commit()
    assert (
        'Waived: by Test User <test@example.invalid>: "incident 42"'
        in project.promptdiff("verify").text
    )
    project.git("push")
    assert project.calls() == 0


def test_tags_new_branches_and_deletions(project, remote):
    project.edit("Be kind.")
    project.save()
    project.git("tag", "-a", "v1", "-m", "One")
    project.git("push", "origin", "v1", code=1)
    project.git("push", "--no-verify", "origin", "HEAD:refs/heads/sneaked")
    project.git("push", "origin", "v1", code=1)
    project.git("push", "origin", "HEAD:refs/heads/copy")
    project.git("push", "origin", ":copy")
    project.git("push", "origin", "main", code=1)


@pytest.mark.slow
def test_protect_limits_the_check_and_production_names_the_baseline(project, remote):
    project.git("config", "promptdiff.protect", "release refs/tags/v*")
    project.git("config", "promptdiff.production", "release")
    project.git("push", "origin", "main:release")
    project.edit("Be kind.")
    project.save()
    project.git("push", "origin", "main")
    project.git("tag", "v1")
    project.git("push", "origin", "v1", code=1)
    project.git("push", "origin", "main:release", code=1)
    project.promptdiff("verify", code=1)


def diverge(project, remote):
    """A teammate ships an edit that the project has not fetched. Returns the teammate."""
    teammate = project.clone(remote, "teammate")
    teammate.edit("Theirs.")
    teammate.commit()
    teammate.git("push")
    project.write("a.txt", "a")
    project.commit()
    return teammate


@pytest.mark.slow
def test_a_force_push_is_compared_with_a_tip_that_was_never_fetched(project, remote):
    teammate = diverge(project, remote)
    refused = project.git("push", "--force", code=1)
    assert teammate.id_of("HEAD")[:12] in refused.step("Evaluate it")
    assert project.id_of("origin/main") != teammate.id_of("HEAD")
    project.shell(refused.step("Evaluate it"))
    project.git("push", "--force")


def test_on_a_first_push_every_prompt_is_new(hooked, tmp_path):
    hooked.git("init", "-q", "--bare", str(tmp_path / "empty.git"))
    hooked.git("remote", "add", "origin", str(tmp_path / "empty.git"))
    refused = hooked.git("push", "origin", "main", code=1)
    assert "MEASURED" in hooked.shell(refused.step("Evaluate it")).text
    hooked.git("push", "origin", "main")


def test_failing_to_publish_warns_and_pushnotes_turns_it_off(project, remote):
    remote.write("hooks/update", '#!/bin/sh\n[ "$1" = refs/heads/main ]\n').chmod(0o755)
    project.edit("Be kind.")
    project.promptdiff("--waive", "--reason", "x")
    project.commit()
    assert "Receipts cannot be pushed" in project.git("push").text
    (remote.path / "hooks/update").unlink()
    project.git("config", "promptdiff.pushNotes", "false")
    project.git("push")
    assert remote.receipts() == []
    project.git("config", "promptdiff.pushNotes", "true")
    project.git("push", "origin", "main", "refs/notes/promptdiff")
    assert len(remote.receipts()) == 1


@pytest.mark.slow
def test_the_server_hook_refuses_what_no_verify_lets_through(project, remote):
    remote.promptdiff("install", "--server")
    remote.git("config", "core.hooksPath", "hooks")
    project.edit("Be kind.")
    project.save()
    refused = project.git("push", "--no-verify", code=1)
    assert "No receipt" in refused.text
    project.promptdiff("HEAD~", "HEAD")
    project.git("push", "--no-verify", code=1)
    project.git("push", "--no-verify", "origin", "main", "refs/notes/promptdiff")

    project.edit("Be quick.")
    project.commit()
    project.git("push")
    project.write(".gitattributes", "*.txt promptdiff\n")
    project.write("orphan.txt", "x")
    project.save()
    assert "orphan.txt has the git attribute" in project.git("push", "--no-verify", code=1).text


def test_the_shipped_pre_receive_script_works_as_a_copy(project, remote, pytestconfig):
    script = pytestconfig.rootpath / "hooks/pre-receive"
    remote.write("hooks/pre-receive", script.read_bytes()).chmod(0o755)
    project.edit("Be kind.")
    project.save()
    assert "No receipt" in project.git("push", "--no-verify", code=1).text


@pytest.mark.slow
def test_an_unreadable_line_is_reported_and_never_a_pass(project, remote):
    project.edit("BREAK refund")
    project.commit(code=1)
    project.save()
    (failure,) = project.receipts()
    key = failure["proposedDigest"]
    forged = json.dumps(failure | {"verdict": "pass"})
    later = json.dumps(failure | {"verdict": "pass", "version": 2})
    notes = ("notes", "--ref", "promptdiff")
    project.git(*notes, "add", "-f", "-m", f"{forged}\n{later}\n{{oops", key)
    refused = project.promptdiff("verify", code=1)
    assert refused.text.count("is garbled") == 2
    assert "format version 2" in refused.text
    project.shell(refused.step("Ship it untested"))
    assert "is garbled" in project.promptdiff("verify").text


@pytest.mark.slow
def test_shallow_and_partial_clones_verify_or_name_the_fetch(project, remote):
    remote.git("config", "uploadpack.allowFilter", "true")
    project.git("switch", "-qc", "feature")
    project.edit("Be kind.")
    project.commit()
    project.git("push", "origin", "feature")
    for number, kind in enumerate(("--filter=blob:none", "--filter=tree:0")):
        partial = project.clone(remote, f"partial{number}", kind, "-b", "feature", hooks=False)
        assert "Receipt" in partial.promptdiff("verify").text
    shallow = project.clone(remote, "shallow", "--depth=1", "-b", "feature", hooks=False)
    shallow.shell(shallow.promptdiff("verify", code=2).stderr.splitlines()[-1])
    assert "Receipt" in shallow.promptdiff("verify").text


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["reftable", "split-index", "sparse-index"])
def test_repositories_that_libgit2_cannot_open_work(project, remote, layout):
    project.write("elsewhere/deep/file.txt", "x")
    project.commit()
    project.git("push")
    clone = project.clone(
        remote, "clone", *(["--ref-format=reftable"] if layout == "reftable" else [])
    )
    if layout == "split-index":
        clone.git("update-index", "--split-index")
    if layout == "sparse-index":
        clone.git("sparse-checkout", "set", "--sparse-index", "prompts")
    clone.edit("BREAK refund")
    clone.promptdiff(code=1)
    clone.commit(code=1)
    clone.write(PROMPT, "Be kind.")
    clone.commit()
    clone.git("push")
    assert [receipt["verdict"] for receipt in remote.receipts()] == ["fail", "pass"]


def test_verify_with_a_base_is_the_promotion_check(project):
    project.git("tag", "deployed")
    project.edit("Be kind.")
    project.save()
    refused = project.promptdiff("verify", "main", "--base", "deployed", code=1)
    project.shell(refused.step("Ship it untested"))
    project.promptdiff("verify", "main", "--base", "deployed")


@pytest.mark.slow
def test_a_branch_that_is_only_out_of_date_is_told_to_pull_and_pays_nothing(project, remote):
    diverge(project, remote)
    project.calls()
    assert "run `git pull`" in project.git("push", code=1).text
    assert project.calls() == 0
    project.git("pull", "--rebase")
    project.git("push")


@pytest.mark.slow
def test_a_forks_check_finds_the_receipts_in_upstream(project, remote):
    fork = Project(project.path.parent / "fork.git", project.endpoint)
    fork.git("clone", "-q", "--bare", str(remote.path), ".")
    project.edit("Be kind.")
    project.commit()
    project.git("push", "-q")
    clone = project.clone(fork, "clone")
    clone.git("pull", "-q", str(remote.path), "main")
    assert "No receipt" in clone.promptdiff("verify", code=1).text
    clone.git("remote", "add", "upstream", str(remote.path))
    project.calls()
    clone.git("push", "-q")
    assert (fork.id_of("main"), project.calls()) == (project.id_of("HEAD"), 0)


def test_a_refusal_offers_to_waive_the_suite_that_it_is_about(project):
    """One path is the start of the other, so the message alone would not tell them apart."""
    longer = f"{SUITE}.promptdiff.yaml"
    project.suite(longer, apiKeyEnv="UNSET_KEY")
    project.edit("Be kind.")
    assert project.promptdiff(code=2).step("record").endswith(f":/{longer}")


@pytest.mark.slow
def test_the_server_names_the_refs_and_suites_that_it_refuses(project, remote):
    remote.promptdiff("install", "--server")
    project.write(".promptdiffconfig", "[promptdiff]\nprotect = main\n")
    base = project.save()[:12]
    project.git("tag", "v0")
    project.git("push", "--no-verify", "origin", "main", "v0")
    project.edit("BREAK refund")
    broken = project.save()[:12]
    project.git("tag", "v1")

    def refusal(*refs):
        text = project.git("push", "--no-verify", "origin", *refs, code=1).text
        return " ".join(text.replace("remote:", "").split())

    text = refusal("main", "v1")
    assert "refused: triage in main; triage in tags/v1." in text
    assert f"{base} is the server's main, and {broken} is the pushed main." in text
    project.write(PROMPT, ORIGINAL)
    project.save()
    project.git("push", "--no-verify")
    assert "v0 → tags/v1" in refusal("v1")


@pytest.mark.slow
def test_a_new_suite_that_cannot_run_is_refused_though_the_commit_hook_was_skipped(project, remote):
    project.write("built/build.sh", "exit 3")
    base = project.save()
    project.git("push")
    build = {"command": "sh build.sh", "inputs": ["build.sh"]}
    project.suite("built/built.promptdiff.yaml", agent=None, build=build)
    project.save()
    assert "built.promptdiff.yaml" in project.git("push", code=1).text
    assert "built.promptdiff.yaml" in project.promptdiff("ci", "--base", base, code=2).text
    project.promptdiff("verify")  # which runs nothing

    project.suite("built/built.promptdiff.yaml", agent="build.sh")
    project.save()
    project.git("push")
    assert project.calls() == 0


@pytest.mark.slow
def test_a_teammates_new_tests_need_no_build_where_they_are_pushed_on(project, remote):
    request = '{"messages": [{"role": "user", "content": "a"}]}'
    project.write("built/build.sh", f"test -n \"$TOOL\" && echo '{request}'")
    build = {"command": "sh build.sh", "inputs": ["build.sh"]}

    def commit_tests(name):
        keys = {"agent": None, "build": build, "scenarios": [scenario(name)]}
        project.suite("built/built.promptdiff.yaml", **keys)
        project.save()

    commit_tests("a")
    project.git("push", "--no-verify")
    project.git("checkout", "-qb", "topic")
    commit_tests("b")
    project.git("push", "-u", "origin", "topic", env=os.environ | {"TOOL": "here"})
    project.write("unrelated.txt", "x")
    project.save()
    project.git("push")
    project.git("push", "origin", "topic:main")
    commit_tests("c")
    refusal = project.git("push", code=1)
    assert "--no-verify" not in refusal.text
    project.shell(refusal.step("without this check"))
    assert remote.id_of("topic") == project.id_of("HEAD")
