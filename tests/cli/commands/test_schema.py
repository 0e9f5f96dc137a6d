import jsonschema
import pytest
import yaml

from tests.support.project import SUITE


def test_the_schema_accepts_real_suites_and_rejects_a_typo(folder, pytestconfig):
    schema = folder.promptdiff("schema").json
    suites = list(pytestconfig.rootpath.glob("examples/**/*.promptdiff.yaml"))
    for suite in [*suites, folder.path / SUITE]:
        jsonschema.validate(yaml.safe_load(suite.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"modle": "x"}, schema)
