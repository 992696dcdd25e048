"""Convert the contents of a file to estimates with their errors."""

import re
from dataclasses import replace

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.errors import InputError, StateError
from eprsteer.experiment.means import compute_entry_covariance, estimate_from_means
from eprsteer.experiment.projectors import compute_ket_directions, compute_letter_directions
from eprsteer.experiment.tomography import Counts, Tomography, compute_misfit, estimate_from_counts
from eprsteer.experiment.waveplates import compute_plate_directions, describe_convention
from eprsteer.formats.contents import Contents, CountTable, Matrices, MeanTable, SweepTable
from eprsteer.formats.options import HANDEDNESS, ReadOptions
from eprsteer.states.estimate import Sample
from eprsteer.states.region import Region
from eprsteer.states.rounding import compute_file_entry_error

# The bit order is rejected at a χ²/dof whose p-value is 1/2,000, if the reversed order gives a third of it.
_MISFIT_THRESHOLD, _MISFIT_RATIO = 4, 3
_EQUAL_DETECTORS = "Each party's detectors are taken to be equally efficient."


def _convert_matrices(matrices: Matrices, needs_errors: bool) -> Sample:
    rho, errors = matrices.rho, matrices.errors if needs_errors or not matrices.errors_are_loose else None
    rounding = compute_file_entry_error(rho, matrices.rounding)
    if errors is None:
        return Sample.from_matrices(rho, uncertainty=Region.from_errors(len(rho), rounding=rounding))
    region = Region.from_errors(
        len(rho), rounding=rounding * (errors == 0), covariance=compute_entry_covariance(errors)
    )
    note = "An entry's error, as in x ± e, is a standard error; the largest is taken for every entry."
    return Sample.from_matrices(rho, note, uncertainty=region)


def _convert_means(table: MeanTable) -> Sample:
    result = estimate_from_means(table.means, table.errors, table.shots)
    return Sample.from_matrices(
        result.rho, uncertainty=result.uncertainty, fit=result.fit, lacks_errors=table.lacks_errors
    )


def _compute_setting_directions(table: CountTable, options: ReadOptions) -> Floats:
    if table.notation == "letters":
        return compute_letter_directions(table.settings, HANDEDNESS[options.handedness])
    if table.notation == "plate angles":
        return compute_plate_directions(table.settings[..., 0], table.settings[..., 1], options.retardance)
    return compute_ket_directions(table.settings) if table.notation == "kets" else table.settings


def _compute_outcome_directions(table: CountTable, raw_counts: Counts, options: ReadOptions) -> Floats:
    """Each count's directions (k, 2, 3). Raises if the reversed bit order fits much better."""
    settings = _compute_setting_directions(table, options)
    if table.outcomes is None:
        return settings
    same, reversed_bits = (settings * signs[..., None] for signs in (table.outcomes, table.outcomes[:, ::-1]))
    if options.bit_order is None:
        misfit, reversed_misfit = compute_misfit(same, raw_counts), compute_misfit(reversed_bits, raw_counts)
        if misfit > max(_MISFIT_THRESHOLD, _MISFIT_RATIO * reversed_misfit):
            raise InputError(
                f"the counts fit far better (χ²/dof = {reversed_misfit:.1f}, not {misfit:.1f}) if each outcome's "
                "last bit belongs to its basis's first letter, as when Qiskit's bits meet labels that start with "
                "qubit 0. If so, give --bit-order reversed; if not, --bit-order same"
            )
    return reversed_bits if options.bit_order == "reversed" else same


def _describe_tomography(result: Tomography) -> list[str]:
    up_to, notes = "up to " * (len(result.misfit) > 1), []
    if np.isnan(result.imbalance).all():
        notes.append(_EQUAL_DETECTORS)
    elif (imbalance := np.nanmax(result.imbalance) - 1) > 0:
        notes.append(f"The detectors' efficiencies are fitted, and differ by up to {imbalance:.1%}.")
    else:
        notes.append("The detectors' efficiencies are fitted, and are equal within their errors.")
    if np.isnan(result.misfit).all():
        notes.append("The counts leave 0 degrees of freedom, so the misfit cannot be checked.")
    elif (result.misfit > 1).any():
        notes.append(f"χ²/dof is {up_to}{np.nanmax(result.misfit):.2f}; the errors are widened to match.")
    if result.drift.any():
        size = "up to " * bool(np.ptp(result.drift)) + f"{100 * result.drift.max():g}%"
        notes.append(f"Each setting's brightness is given a standard error of {size} (--drift).")
    return notes


def _convert_counts(table: CountTable, options: ReadOptions, needs_errors: bool) -> Sample:
    raw_counts = Counts(table.counts, table.exposure, table.errors, table.accidentals)
    try:
        result = estimate_from_counts(
            _compute_outcome_directions(table, raw_counts, options), raw_counts, needs_errors, options.drift
        )
    except StateError as error:
        location = "it" if table.lines is None else f"line {table.lines[error.row]}"
        raise InputError(f"{location} {error.cause}") from error
    bit = "last" if options.bit_order == "reversed" else "first"
    return Sample.from_matrices(
        result.estimate.rho,
        f"Linear estimate from {table.counts.shape[1]} counts, which add up to {table.counts.sum():,.0f}"
        f"{' over all states' * (len(table.counts) > 1)}. The settings are given as {table.notation}.",
        f"An outcome's {bit} bit belongs to the first setting, and 0 is along it."
        * (table.outcomes is not None),
        describe_convention(options.retardance) * (table.notation == "plate angles"),
        *(_describe_tomography(result) if needs_errors else [_EQUAL_DETECTORS]),
        uncertainty=result.estimate.uncertainty,
        fit=result.estimate.fit,
        errors_skipped=not needs_errors,
    )


def _merge_notes(samples: list[Sample], names: list[str]) -> list[str]:
    """Each note once. Notes that differ only in their numbers are those of the first state that has one."""
    variants: dict[str, list[tuple[str, str]]] = {}
    for name, sample in zip(names, samples, strict=True):
        for note in sample.notes:
            variants.setdefault(re.sub(r"\d[\d.,]*", "0", note), []).append((name, note))
    notes = []
    for occurrences in variants.values():
        (name, note), count = occurrences[0], len(occurrences)
        is_common = count == len(samples) and all(other == note for _, other in occurrences)
        notes.append(
            note if is_common else f"At {name}{f', and similarly at {count - 1} more' * (count > 1)}: {note}"
        )
    return notes


def _convert_sweep(table: SweepTable, options: ReadOptions, needs_errors: bool) -> Sample:
    assert table.names is not None
    samples, names = [], [f"{table.parameter_name[:40] or 'the value'} = {name[:40]}" for name in table.names]
    for name, state in zip(names, table.states, strict=True):
        try:
            samples.append(build_sample(state, options, needs_errors))
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    rho, region, fit = np.concatenate([sample.rho for sample in samples]), None, None
    if any(sample.uncertainty for sample in samples):
        covariances = [sample.region.covariance for sample in samples]
        covariance = np.concatenate([np.zeros((1, 15, 15)) if each is None else each for each in covariances])
        rounding = np.concatenate([sample.region.rounding for sample in samples])
        region = Region.from_errors(len(rho), rounding=rounding, covariance=covariance)
    if all(sample.fit is not None for sample in samples):
        fit = np.concatenate([sample.states for sample in samples])
    return Sample.from_matrices(
        rho,
        *_merge_notes(samples, names),
        uncertainty=region,
        fit=fit,
        lacks_errors=any(sample.lacks_errors for sample in samples),
        errors_skipped=any(sample.errors_skipped for sample in samples),
    )


def build_sample(contents: Contents, options: ReadOptions, needs_errors: bool = True) -> Sample:
    """The estimates. Without `needs_errors`, counts give neither errors nor a fit, and are much faster."""
    if isinstance(contents, CountTable):
        sample = _convert_counts(contents, options, needs_errors)
    elif isinstance(contents, SweepTable):
        sample = _convert_sweep(contents, options, needs_errors)
    else:
        sample = (
            _convert_means(contents)
            if isinstance(contents, MeanTable)
            else _convert_matrices(contents, needs_errors)
        )
    return replace(
        sample,
        notes=contents.notes + sample.notes,
        lines=contents.lines,
        names=contents.names,
        parameter=contents.parameter,
        parameter_name=contents.parameter_name,
    )
