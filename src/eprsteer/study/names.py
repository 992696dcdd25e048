"""The names that figures and the report show in place of keys. A user's own key is shown as it was typed."""

import math

import pandas as pd

PREDICTOR = "predictor"
PAPER_MODELS = ["svm", "mlp", "dp", "cnn"]

TEST_NAMES = {
    "random": "Test rows",
    "cv": "Cross-validation",
    "werner": "Werner states, against the threshold for all settings",
    "werner_m": "Werner states, against the threshold for m settings",
    "isotropic": "Isotropic states, against the threshold for all settings",
    "isotropic_m": "Isotropic states, against the threshold for m settings",
    "unsteerable": "Strictly unsteerable Ginibre states",
    "unsteerable_uniform": "Strictly unsteerable states of the uniform ensemble",
    "t_steerable": "T-diagonal states, steerable",
    "t_unsteerable": "T-diagonal states, unsteerable",
    "avn": "AVN states",
    "avn_steerable": "AVN states, steerable half",
    "avn_boundary": "AVN states, boundary half",
    "axial": "Axially symmetric states",
}
CLASS_NAMES = {
    "not_steerable": "no steering found",
    "unsteerable": "entangled, unsteerable",
    "one_way": "one-way",
    "two_way": "two-way",
    "chsh": "CHSH-violating",
}


def format_estimator_name(model: str) -> str:
    return model.upper() if model in PAPER_MODELS else model


def format_model_name(model: str, feature: str) -> str:
    """Return a model's name in the paper's form, such as CNN-F2."""
    return "Predictor" if model == PREDICTOR else f"{format_estimator_name(model)}-{feature}"


def format_model_names(table: pd.DataFrame, suffix: str = "") -> pd.Series:
    """Return `format_model_name` of each row's columns `model` and `feature`, which end in `suffix`."""
    names = map(format_model_name, table[f"model{suffix}"], table[f"feature{suffix}"], strict=True)
    return pd.Series(list(names), table.index, dtype=str)


def format_test_name(test: str) -> str:
    return TEST_NAMES.get(test, test)


def format_class_name(name: str) -> str:
    return CLASS_NAMES.get(name, name)


def format_setting_count(m: int) -> str:
    """The task `hierarchy` has m = 0, which denotes all projective measurements."""
    return f"m = {m}" if m else "all projective measurements"


def format_distance_bin(low: float, high: float) -> str:
    text = f"< {high:g}" if math.isinf(low) else f"≥ {low:g}" if math.isinf(high) else f"{low:g} to {high:g}"
    return text.replace("-", "−")


def sort_models(table: pd.DataFrame) -> pd.DataFrame:
    """Sort stably by feature and model: the paper's models in its order, then the user's, and the predictor last."""
    keys = [
        (model == PREDICTOR, feature, [*PAPER_MODELS, model].index(model), model)
        for model, feature in zip(table["model"], table["feature"], strict=True)
    ]
    return table.iloc[sorted(range(len(keys)), key=keys.__getitem__)]
