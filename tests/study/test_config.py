import json
import re

import pytest
import yaml
from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile

from eprsteer.errors import InputError
from eprsteer.study.config import Config, validate_config
from eprsteer.study.config_text import restore_text
from eprsteer.study.locations import WORKFLOW


def test_default_file_says_what_the_model_assumes():
    assert validate_config(yaml.safe_load((WORKFLOW / "config/config.yaml").read_text())) == Config()


def test_schema_and_manual_follow_the_model():
    schema = Config.model_json_schema()
    assert json.loads((WORKFLOW / "config/schema.json").read_text()) == schema, "see config/README.md"
    documented = set(re.findall(r"\w+", (WORKFLOW / "config/README.md").read_text()))
    assert {
        key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", {})
    } <= documented


@pytest.mark.parametrize(
    "text", ["2027_01_05", "2027", "007", "1.10", "1e3", "nan", "2027-01-05", "yes", "true"]
)
def test_text_settings_keep_the_typed_text(tmp_path, text):
    arguments = [f"name={text}", f"ren_source='{text}'", "seed=1_0"]
    config = validate_config(restore_text(parse_config(arguments), arguments, []))
    assert (config.name, config.ren_source, config.seed) == (text, text, 10)

    (path := tmp_path / "config.yaml").write_text(
        f"name: {text}\ntests: [{text}]\ncheck:\n  files:\n  - path: {text}\n    select: 5:10\n    variable: {text}"
    )
    config = validate_config(restore_text(load_configfile(path), [], [path]))
    (entry,) = config.check.files
    assert {config.name, config.tests[0].path, entry.path, entry.variable} == {
        text
    } and entry.select == "5:10"


def test_text_comes_from_the_file_that_set_the_value(tmp_path):
    for name, text in {"first": "1_0", "second": "10", "unrelated": "11"}.items():
        (tmp_path / name).write_text(f"name: {text}")
    assert restore_text({"name": 10}, [], [tmp_path / x for x in ("unrelated", "first", "second")]) == {
        "name": "1_0"
    }


def test_a_control_may_name_a_registered_model():
    model = {
        "name": "wide",
        "estimator": "eprsteer.learn.models.mlp",
        "params": {"hidden": ["256"], "rate": "1e-6", "id": "01"},
    }
    control = {"datasets": ["generated"], "models": ["wide"], "features": ["F1"], "m": [2]}
    registry = validate_config({"models": [model], "controls": [control]}).build_registries()["model"]
    assert registry.get_entry("wide").params == {"hidden": [256], "rate": 1e-6, "id": "01"}


def test_rows_per_class_caps_own_data_only_when_given():
    defaults = yaml.safe_load((WORKFLOW / "config/config.yaml").read_text())
    assert validate_config(defaults).max_rows_per_class is None
    assert validate_config(defaults | {"rows_per_class": 1000}).max_rows_per_class == 1000


def test_numbers_may_arrive_as_text():
    assert (
        validate_config({"training": {"learning_rate": "1e-4", "epochs": "3"}}).training.learning_rate == 1e-4
    )


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"modles": ["svm"]}, "modles.*unknown setting"),
        ({"training": {"epoch": 3}}, "training.epoch.*unknown setting"),
        ({"models": ["svn"]}, "'svn'.*choose from cnn, dp, mlp, svm"),
        ({"features": ["F3"]}, "'F3'.*choose from F1, F2"),
        ({"models": [{"name": "svm", "estimator": "eprsteer.learn.models.mlp"}]}, "belongs to another model"),
        ({"models": [{"name": "predictor", "estimator": "eprsteer.learn.models.mlp"}]}, "reserved"),
        ({"features": [{"name": "a-b", "function": "numpy.abs"}]}, "name = 'a-b'"),
        ({"features": [{"name": "mine", "function": "lost.py:compute"}]}, "there is no file lost.py"),
        ({"features": [{"name": "mine", "function": "lost:compute"}]}, "no importable module lost"),
        (
            {"controls": [{"datasets": ["mine"], "models": [], "features": [], "m": [2]}]},
            "no data set 'mine'",
        ),
        ({"datasets": [{"name": "mine"}]}, "give a `path` or a `function`"),
        ({"datasets": [{"name": "mine", "path": "x.npy", "params": {"a": 1}}]}, "params cannot apply"),
        ({"datasets": [{"name": "mine", "function": "numpy.abs", "labels": "y"}]}, "labels cannot apply"),
        ({"datasets": [{"name": "mine", "path": "x.npy"}, "mine_audited"]}, "no data set 'mine_audited'"),
        ({"learning_curve": [9]}, "at least 10"),
        ({"learning_curve": [1601]}, "gives 1600 training rows"),
        ({"task": "hierarchy", "datasets": ["ren"]}, "cannot use ren"),
        ({"dimensions": [2, 3]}, r"must be \[2, 2\] or \[3, 3\]"),
        ({"dimensions": [3, 3], "families": {"names": ["avn"]}}, "choose from isotropic, werner"),
        ({"dimensions": [3, 3], "task": "hierarchy"}, "needs task: steering"),
        ({"generated": {"ensemble": "mixture"}}, "choose from ginibre"),
        ({"m": [2, 9]}, "m.1 = 9"),
        ({"m": [2, 2]}, "repeated"),
        ({"name": "../up"}, "name"),
        ({"name": 1.5}, "name = 1.5: expected text, got float. Put the value in quotes"),
        ({"svm": {"log2_c": [3, 1]}}, "lower end first"),
        ({"cnn": {"kernels": [3, 3, 1]}}, "leave nothing"),
        ({"datasets": ["ren"], "rows_per_class": 6000}, "5000 rows"),
        ({"predictor": {"unseen": {"ensembles": ["ginibre"]}}}, "must not be among"),
        ({"check": {"files": ["a/x.txt", "b/x.csv"]}}, "give one a `name`"),
    ],
)
def test_mistakes_are_named(config, message):
    with pytest.raises(InputError, match=message):
        validate_config(config)
