"""The study's settings, with their defaults. config/schema.json is generated from this model."""

import json
from collections.abc import Collection, Mapping
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from eprsteer.errors import InputError
from eprsteer.learn.classes import HIERARCHY_CLASSES, STEERING_CLASSES
from eprsteer.learn.qutrits.ensembles import QUTRIT_ENSEMBLES
from eprsteer.learn.registry import (
    DATASETS,
    FAMILIES,
    FEATURES,
    MODELS,
    QUTRIT_DATASETS,
    QUTRIT_FAMILIES,
    QUTRIT_FEATURES,
    Registry,
)
from eprsteer.states.ensembles import ENSEMBLES
from eprsteer.states.settings import FEW_SETTINGS, MAX_FEW_SETTINGS
from eprsteer.study.config_base import Name, Section
from eprsteer.study.config_entries import (
    DatasetEntry,
    FunctionEntry,
    Item,
    ModelEntry,
    NameOr,
    extend_registry,
    list_names,
)
from eprsteer.study.config_files import Check, PlannedFile, TestedFile, UniqueNames

REN_URL = "https://raw.githubusercontent.com/changbo/SteerabilityClassifier/828922f096132258cc547c83d1441a72f5c0ec78"
REN_ROWS = 5000  # in each class


def _validate_ensemble(name: str) -> str:
    if name not in ENSEMBLES:
        raise ValueError(f"choose from {', '.join(ENSEMBLES)}")
    return name


def _get_builtin_registries(dimensions: tuple[int, int] | None) -> dict[str, Registry]:
    qubits, qutrits = (DATASETS, FEATURES, FAMILIES), (QUTRIT_DATASETS, QUTRIT_FEATURES, QUTRIT_FAMILIES)
    datasets, features, families = qutrits if dimensions == (3, 3) else qubits
    return {"dataset": datasets, "model": MODELS, "feature": features, "family": families}


def _validate_distinct_names(items: list[Item]) -> list[Item]:
    _validate_distinct(list_names(items))
    return items


def _validate_distinct(items: list[Any]) -> list[Any]:
    if len(set(items)) < len(items):
        raise ValueError("an entry is repeated")
    return items


def _validate_range(pair: tuple[int, int]) -> tuple[int, int]:
    if pair[0] > pair[1]:
        raise ValueError("give the lower end first")
    return pair


def _validate_kernel_sizes(kernels: tuple[int, ...]) -> tuple[int, ...]:
    if sum(side - 1 for side in kernels) >= 4:
        raise ValueError("without padding, these kernels leave nothing of a 4×4 matrix")
    return kernels


Ensemble = Annotated[str, AfterValidator(_validate_ensemble)]
Settings = Annotated[
    list[Annotated[int, Field(ge=2, le=MAX_FEW_SETTINGS)]],
    AfterValidator(_validate_distinct),
    Field(min_length=1),
]
Effort = Annotated[float, Field(ge=0, le=1000)]
Range = Annotated[tuple[int, int], AfterValidator(_validate_range)]
Distinct = AfterValidator(_validate_distinct)
DistinctNames = AfterValidator(_validate_distinct_names)


class Search(Section):
    effort: Effort = 1
    """How many starts the search takes for every state, as in `best_measurements`."""
    boundary_effort: Effort = 4
    """The same for states that the first search leaves just short of steering."""


class Generated(Search):
    ensemble: str = "ginibre"
    """For qutrits, the default is mixture."""
    labels: Literal["protocol", "best"] = "protocol"
    """Ren and Chen's random measurements, or the best ones found."""
    trials: PositiveInt = 100
    """Random sets of directions per state in the protocol."""
    chunk_size: PositiveInt = 2500
    """States of each class per job."""


class CrossCheck(Section):
    rows: PositiveInt = 6
    """Labels re-solved by cvxpy + SCS for each data set and m."""
    tolerance: PositiveFloat = 1e-3
    """The largest accepted difference in 1/visibility."""


class Families(Section):
    names: Annotated[list[NameOr[FunctionEntry]], DistinctNames, Field(min_length=1)] = [
        "werner",
        "unsteerable",
        "t_diagonal",
        "avn",
        "axial",
    ]
    size: Annotated[int, Field(ge=50)] = 5000
    """States per test set; Werner has twice, and each half of AVN a fifth as many."""


class Svm(Section):
    log2_c: Range = (-10, 15)
    log2_gamma: Range = (-5, 10)


class Training(Section):
    epochs: PositiveInt = 60
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 5e-3
    """At the start; it falls to zero along a cosine."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.4


class Mlp(Section):
    hidden: list[PositiveInt] = [64, 64]


class Dp(Section):
    hidden: list[PositiveInt] = [64, 64, 64, 64]


class Cnn(Section):
    channels: tuple[PositiveInt, PositiveInt, PositiveInt] = (64, 32, 32)
    kernels: Annotated[
        tuple[PositiveInt, PositiveInt, PositiveInt], AfterValidator(_validate_kernel_sizes)
    ] = (2, 3, 1)
    """The side of each block's square kernel."""


class Control(Section):
    """Extra training runs that test the paper's claims: every combination of these."""

    datasets: list[NameOr[DatasetEntry]]
    models: list[NameOr[ModelEntry]]
    features: list[NameOr[FunctionEntry]]
    m: Settings
    seeds: PositiveInt = 1


class Sample(Search):
    """Random states labelled with their best visibility for every m."""

    ensembles: Annotated[list[Ensemble], Distinct] = []
    states: PositiveInt = 1000
    """Per ensemble."""
    chunk_size: PositiveInt = 5000
    """States per job."""


class Catalogue(Sample):
    m: Settings = FEW_SETTINGS
    efficiency: Annotated[float, Field(gt=0, le=1)] = 1
    """Alice's detection efficiency."""
    prove: bool = True
    """Also run `classify`, for certificates and for the label "proved unsteerable"."""
    prove_settings: Annotated[int, Field(ge=0, le=4)] = 0
    """Also prove, where it holds, that up to this many settings cannot steer."""

    @model_validator(mode="after")
    def _validate_prove_settings(self) -> Self:
        if self.prove_settings and not self.prove:
            raise ValueError("prove_settings needs prove")
        return self


class Singlet(Section):
    bounds: dict[Annotated[int, Field(ge=2, le=5)], Annotated[float, Field(gt=0.5, lt=1)]] = {}
    """For numbers of settings, the visibility that no such settings are to beat."""
    jobs: Annotated[int, Field(ge=1, le=20)] = 20
    """Jobs for each bound."""


class TrainingSample(Sample):
    ensembles: Annotated[list[Ensemble], Distinct, Field(min_length=1)] = [
        "ginibre",
        "uniform",
        "rank2",
        "shapes",
    ]
    states: Annotated[int, Field(ge=10)] = 1500


class HeldOutSample(Sample):
    ensembles: Annotated[list[Ensemble], Distinct, Field(min_length=1)] = ["ginibre"]
    states: PositiveInt = 2000
    effort: Effort = 4
    boundary_effort: Effort = 8


class UnseenSample(HeldOutSample):
    ensembles: Annotated[list[Ensemble], Distinct] = ["bures", "rank3", "x"]
    states: PositiveInt = 300


class PredictorNet(Section):
    hidden: list[PositiveInt] = [96, 96, 96]
    epochs: PositiveInt = 600
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 1e-2


class Predictor(Section):
    weights: Literal["trained", "shipped"] = "trained"
    """Score a predictor that this study trains, or the one that the package ships."""
    net: PredictorNet = PredictorNet()
    train: TrainingSample = TrainingSample()
    held_out: HeldOutSample = HeldOutSample()
    unseen: UnseenSample = UnseenSample()


class Config(Section):
    name: Name = "default"
    """Results go to results/<name>/."""
    seed: NonNegativeInt = 2606
    dimensions: tuple[int, int] = (2, 2)
    """Alice's and Bob's: two qubits, or (3, 3) for two qutrits."""
    datasets: Annotated[list[NameOr[DatasetEntry]], DistinctNames, Field(min_length=1)] = ["generated"]
    """The paper's figures and tables are made for each of these."""
    models: Annotated[list[NameOr[ModelEntry]], DistinctNames, Field(min_length=1)] = [
        "svm",
        "mlp",
        "dp",
        "cnn",
    ]
    features: Annotated[list[NameOr[FunctionEntry]], DistinctNames, Field(min_length=1)] = ["F1", "F2"]
    m: Settings = FEW_SETTINGS
    """Numbers of measurement settings."""
    rows_per_class: Annotated[int, Field(ge=25)] = 1000
    """Four fifths train and one fifth tests. Your own data sets use all their rows unless this is given."""
    task: Literal["steering", "hierarchy"] = "steering"
    """Whether m settings steer, or the level from separable to CHSH-violating."""
    seeds: PositiveInt = 1
    """Training runs of each model, with different random streams."""
    learning_curve: Annotated[list[PositiveInt], Distinct] = []
    """Also train each model on these numbers of rows."""
    chunk_size: Annotated[int, Field(ge=100)] = 100_000
    """The rows that a job holds in memory to compute features, and to train a model that can stream."""
    solver: Literal["numba", "cvxpy"] = "numba"
    """The back end of the protocol's labels."""
    gpu: bool = True
    """Whether torch rules ask for a GPU. Turn it off on a cluster that has none."""
    ren_source: str = REN_URL
    """A URL or a directory that holds F1/."""
    generated: Generated = Generated()
    audit: Search = Search(effort=0.25, boundary_effort=6)
    cross_check: CrossCheck = CrossCheck()
    families: Families = Families()
    svm: Svm = Svm()
    training: Training = Training()
    mlp: Mlp = Mlp()
    dp: Dp = Dp()
    cnn: Cnn = Cnn()
    controls: list[Control] = []
    predictor: Predictor = Predictor()
    ladders: Annotated[int, Field(ge=0, le=18)] = 0
    """Set our best measurements beside published ones, for 2 up to this many settings."""
    catalogue: Catalogue = Catalogue()
    singlet: Singlet = Singlet()
    check: Check = Check()
    plans: Annotated[list[PlannedFile], UniqueNames] = []
    tests: Annotated[list[TestedFile], UniqueNames] = []

    def _list_items(self, key: str) -> list[Item]:
        """Return the study's and the controls' items of `datasets`, `models` or `features`."""
        return [item for section in (self, *self.controls) for item in getattr(section, key)]

    @property
    def has_qutrits(self) -> bool:
        return self.dimensions == (3, 3)

    @property
    def max_rows_per_class(self) -> int | None:
        """The cap on a user's own data sets."""
        return self.rows_per_class if "rows_per_class" in self.model_fields_set else None

    @property
    def dataset_entries(self) -> dict[str, DatasetEntry]:
        return {x.name: x for x in self._list_items("datasets") if isinstance(x, DatasetEntry)}

    def build_registries(self) -> dict[str, Registry]:
        """Return the built-in registries, each with the entries that this config adds."""
        return {
            kind: extend_registry(
                registry, [*self.families.names] if kind == "family" else self._list_items(f"{kind}s")
            )
            for kind, registry in _get_builtin_registries(self.dimensions).items()
        }

    @field_validator("datasets", "models", "features")
    @classmethod
    def _validate_names(cls, items: list[Item], info: ValidationInfo) -> list[Item]:
        """Report an unknown name together with the other fields' errors."""
        registries = _get_builtin_registries(info.data.get("dimensions"))
        extend_registry(registries[str(info.field_name).removesuffix("s")], items)
        return items

    @model_validator(mode="after")
    def _validate_dimensions(self) -> Self:
        """Also sets the defaults for qutrits."""
        if self.dimensions not in ((2, 2), (3, 3)):
            raise ValueError(f"dimensions must be [2, 2] or [3, 3], got {list(self.dimensions)}")
        if self.has_qutrits:
            given = self.generated.model_dump(exclude_unset=True)
            self.generated = Generated.model_validate({"ensemble": "mixture", "labels": "best"} | given)
            if "names" not in self.families.model_fields_set:
                self.families = Families(names=[*QUTRIT_FAMILIES.entries], size=self.families.size)
            entries = self.dataset_entries.values()
            if self.task != "steering" or self.generated.labels != "best":
                raise ValueError("dimensions: [3, 3] needs task: steering and generated.labels: best")
            if any(entry.function or entry.labels != "best" for entry in entries):
                raise ValueError(
                    "dimensions: [3, 3] takes your own data set only as a file, with labels: best"
                )
        if self.generated.ensemble not in (ensembles := QUTRIT_ENSEMBLES if self.has_qutrits else ENSEMBLES):
            raise ValueError(
                f"generated.ensemble = {self.generated.ensemble!r}: choose from {', '.join(ensembles)}"
            )
        return self

    @model_validator(mode="after")
    def _validate_learning_curve(self) -> Self:
        class_count = len(HIERARCHY_CLASSES if self.task == "hierarchy" else STEERING_CLASSES)
        if min(self.learning_curve, default=inf) < (minimum := 5 * class_count):
            raise ValueError(f"learning_curve: each number of rows must be at least {minimum}")
        row_count = class_count * -(-4 * self.rows_per_class // 5)
        is_capped = self.max_rows_per_class or DATASETS.entries.keys() & {*list_names(self.datasets)}
        if is_capped and max(self.learning_curve, default=0) > row_count:
            raise ValueError(
                f"learning_curve has {max(self.learning_curve)} rows, but rows_per_class: {self.rows_per_class} "
                f"gives {row_count} training rows"
            )
        return self

    @model_validator(mode="after")
    def _validate_hierarchy(self) -> Self:
        if self.task == "hierarchy":
            if {"ren", "ren_audited"} & {*list_names(self._list_items("datasets"))}:
                raise ValueError("task: hierarchy cannot use ren, whose labels are for m settings")
            for entry in self.dataset_entries.values():
                if entry.labels == "protocol" or entry.steerable_value:
                    raise ValueError(f"task: hierarchy needs the labels of {entry.name} as best or as levels")
            if "names" in self.families.model_fields_set:
                raise ValueError("task: hierarchy has no test families: remove families.names")
        return self

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        self.build_registries()
        if (
            {"ren", "ren_audited"} & {*list_names(self._list_items("datasets"))}
            and "://" in self.ren_source
            and self.rows_per_class > REN_ROWS
        ):
            raise ValueError(f"rows_per_class: Ren and Chen's files have {REN_ROWS} rows")
        if self.solver == "cvxpy" and self.generated.labels == "best":
            raise ValueError("solver: cvxpy cannot search for the best measurements")
        if set(self.predictor.unseen.ensembles) & set(self.predictor.train.ensembles):
            raise ValueError("predictor.unseen.ensembles must not be among predictor.train.ensembles")
        return self


def _describe_error(error: Mapping[str, Any]) -> str:
    message, value = error["msg"], error["input"]
    if error["type"] == "extra_forbidden":
        message = "unknown setting"
    elif error["type"] == "string_type" and not isinstance(value, Collection | None):
        message = f"expected text, got {type(value).__name__}. Put the value in quotes"
    return f"  {'.'.join(map(str, error['loc']))} = {value!r}: {message}" if error["loc"] else f"  {message}"


def validate_config(config: Mapping[str, Any]) -> Config:
    """Return the complete settings, or raise an error that names every unknown key and invalid value."""
    try:
        return Config.model_validate(config)
    except ValidationError as error:
        lines = ["bad config (see config/README.md):", *map(_describe_error, error.errors())]
        raise InputError("\n".join(lines)) from None


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=1))
