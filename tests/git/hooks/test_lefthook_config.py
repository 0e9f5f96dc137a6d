import pytest

from promptdiff.git.hooks.lefthook_config import extends, parse, with_path, without_path

PATH = ".lefthook/promptdiff.yml"
JOBS = "pre-commit:\n  jobs:\n    - run: eslint # all of it\n"


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".yml", ""),
        (".yml", "# Only an example:\n# extends:\n#   - other.yml\n"),
        (".yml", JOBS),
        (".yml", JOBS.rstrip()),
        (".yml", "\ufeff" + JOBS.replace("\n", "\r\n")),
        (".yml", f"# Ours\n---\n{JOBS}...\n"),
        (".yml", f"{JOBS}extends:\n  # shared\n  - base.yml"),
        (".yml", f"extends:\r\n- base.yml\r\n{JOBS}"),
        (".yml", f"extends: [base.yml]\n{JOBS}"),
        (".yml", f"extends: []\n{JOBS}"),
        (".toml", '[pre-commit.commands.lint]\nrun = "eslint"\n'),
        (".toml", 'extends = [\n  "base.yml",\n]\n'),
        (".json", '{\n  "pre-commit": {"jobs": [{"run": "eslint"}]}\n}\n'),
        (".json", '{"extends": ["base.yml"]}'),
    ],
)
def test_only_the_path_is_added_and_it_comes_out_again(suffix, text):
    before, edited = parse(text, suffix), with_path(text, suffix, PATH)
    assert parse(edited, suffix) == before | {"extends": [PATH, *before.get("extends", [])]}
    assert extends(edited, PATH) and not extends(text, PATH)
    assert without_path(edited, suffix, PATH) == text


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".yml", "pre-commit: ["),
        (".yml", "{pre-commit: {}}"),
        (".yml", "extends: base.yml\n"),
        (".yml", "x: &all [base.yml]\nextends: *all\n"),
        (".jsonc", '{\n  // ours\n  "pre-commit": {}\n}'),
    ],
)
def test_what_cannot_be_shown_to_keep_its_meaning_is_not_edited(suffix, text):
    assert with_path(text, suffix, PATH) is None


@pytest.mark.parametrize(
    "text", [f"extends:\n  - '{PATH}'\n  - a.yml\n", f"extends: [a.yml, {PATH}]\n"]
)
def test_the_path_comes_out_after_the_file_was_reformatted(text):
    assert parse(without_path(text, ".yml", PATH), ".yml") == {"extends": ["a.yml"]}
