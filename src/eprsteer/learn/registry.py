"""The registries of models, features, data sets and test families: names, and references to their code.

A config registers its own entries in the same way as the built-in ones here. No job imports this module, so a new
entry changes no job's digest. `protocols` describes what each kind of entry must provide.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from eprsteer.errors import InputError


@dataclass(frozen=True)
class Entry:
    reference: str
    params: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # the other keys of its entry in the config


@dataclass(frozen=True)
class Registry:
    kind: str
    entries: Mapping[str, Entry] = field(default_factory=dict)

    def register(self, name: str, entry: Entry) -> Self:
        """Return a registry that also has this entry. A name cannot be redefined."""
        if self.entries.get(name, entry) != entry:
            raise InputError(f"the name {name!r} belongs to another {self.kind}: choose a different one")
        return replace(self, entries={**self.entries, name: entry})

    def get_entry(self, name: str) -> Entry:
        if name not in self.entries:
            raise InputError(f"there is no {self.kind} {name!r}: choose from {', '.join(self.entries)}")
        return self.entries[name]


MODELS = (
    Registry("model")
    .register("cnn", Entry("eprsteer.learn.models.cnn"))
    .register(
        "dp", Entry("eprsteer.learn.models.mlp")
    )  # the deep perceptron: the config gives it more layers
    .register("mlp", Entry("eprsteer.learn.models.mlp"))
    .register("svm", Entry("eprsteer.learn.models.svm"))
)
FEATURES = (
    Registry("feature")
    .register("F1", Entry("eprsteer.learn.features:compute_f1"))
    .register("F2", Entry("eprsteer.learn.features:compute_f2"))
    .register("F2_scrambled", Entry("eprsteer.learn.features:compute_f2_scrambled"))
    .register("F1_shuffled", Entry("eprsteer.learn.features:compute_f1_shuffled"))
    .register("F2_shuffled", Entry("eprsteer.learn.features:compute_f2_shuffled"))
)
DATASETS = (
    Registry("data set")
    .register("generated", Entry("eprsteer.learn.datasets:generate_dataset"))
    .register("ren", Entry("eprsteer.learn.datasets:read_ren_dataset"))
    .register("ren_audited", Entry("eprsteer.learn.datasets:audit_dataset"))
)
FAMILIES = (
    Registry("test family")
    .register("werner", Entry("eprsteer.learn.families:make_werner_family"))
    .register("unsteerable", Entry("eprsteer.learn.families:make_unsteerable_family"))
    .register("t_diagonal", Entry("eprsteer.learn.families:make_t_diagonal_family"))
    .register("avn", Entry("eprsteer.learn.families:make_avn_family"))
    .register("axial", Entry("eprsteer.learn.families:make_axial_family"))
)
QUTRIT_FEATURES = (
    Registry("feature of qutrits")
    .register("F1", FEATURES.get_entry("F1"))
    .register("F2", Entry("eprsteer.learn.qutrits.features:compute_f2"))
    .register("F2_spectra", Entry("eprsteer.learn.qutrits.features:compute_f2_spectra"))
)
QUTRIT_DATASETS = Registry("data set of qutrits").register(
    "generated", Entry("eprsteer.learn.qutrits.labels:generate_dataset")
)
QUTRIT_FAMILIES = (
    Registry("test family of qutrits")
    .register("isotropic", Entry("eprsteer.learn.qutrits.families:make_isotropic_family"))
    .register("werner", Entry("eprsteer.learn.qutrits.families:make_werner_family"))
)
