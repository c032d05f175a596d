"""The sites, predictors and regimes of a regression. Selection ignores the outcome, so tests stay valid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..utils.formatting import format_count, format_percent, format_quoted_list
from . import catchment_fields
from .regression_models import compute_residuals
from .sample import Sample, SampleBuilder
from .variables import Variable, is_constant, read_types, read_variable, standardize

MIN_SITES_PER_PREDICTOR = 5
MIN_REGIME_SITES = 10
MAX_VIF = 10  # variance inflation factor: the other predictors explain 90% of this one
SINGULAR_VIF = 1e8
MAX_MISSING_FRACTION = 0.2
MIN_NON_MODAL_SITES = 5  # sites whose value differs from the predictor's mode
SMALL_MODEL_PREDICTORS = 3  # up to this capacity, the total of all points may replace the land uses
MAX_REPORTED_COLLINEAR = 3


@dataclass(frozen=True)
class RegressionDesign:
    sample: Sample  # its values are the outcome
    predictors: pd.DataFrame  # a column for each term
    dropped_fields: dict[str, str]  # default predictors that are not used, with the reason
    regimes: pd.Series | None = None  # each site's type, for separate fits
    small_types: Sequence[str] = ()  # excluded from the separate fits


def build_design(
    builder: SampleBuilder, outcome: Variable, fields: Sequence[str], type_field: str | None, read_as: str
) -> RegressionDesign:
    """Validate the predictors in `fields`, or select them from the catchment fields if it is empty."""
    sites = builder.sites
    is_explicit = bool(fields)
    dropped_fields: dict[str, str] = {}
    if not is_explicit:
        fields, dropped_fields = _find_candidate_fields(sites.layer.table, [outcome.field, type_field])
    if read_as == "types":  # applies to the outcome only
        read_as = "auto"
    variables = [read_variable(sites, field, read_as, builder.feedback) for field in fields]
    types = read_types(sites, type_field) if type_field else None

    if not is_explicit:
        candidates, capacity = _read_complete_cases(builder, outcome, variables, types)
        selected, rejected_fields = _select_predictors(candidates, capacity, sites.layer.table)
        variables = [variable for variable in variables if variable.field in selected]
        dropped_fields |= rejected_fields
    if types:
        return _build_regime_design(builder, outcome, variables, types, dropped_fields)
    sample = builder.build_sample(*_stack_variables([outcome, *variables]))
    return _split_sample(sample, outcome, variables, dropped_fields)


def compute_vif(predictors: pd.DataFrame) -> pd.Series:
    """Return each predictor's variance inflation factor, which stays finite under exact collinearity."""
    scores = standardize(predictors.to_numpy())
    correlations = scores.T @ scores / len(scores) + 1e-12 * np.eye(scores.shape[1])
    return pd.Series(np.abs(np.linalg.inv(correlations).diagonal()), index=predictors.columns)


def _find_candidate_fields(
    table: pd.DataFrame, reserved_fields: Sequence[str | None]
) -> tuple[list[str], dict[str, str]]:
    """Return the catchment fields with few missing values, and the reason for dropping each other one."""
    candidates, dropped_fields = [], {}
    for field in catchment_fields.find_measure_fields(table, "predictors"):
        missing_fraction = table[field].isna().mean()
        if missing_fraction > MAX_MISSING_FRACTION:
            dropped_fields[field] = f"It is unknown for {format_percent(missing_fraction)} of the features."
        elif field not in reserved_fields:
            candidates.append(field)
    if not candidates:
        raise InputError("No catchment field is known at enough features. Choose `predictors`.")
    return candidates, dropped_fields


def _read_complete_cases(
    builder: SampleBuilder, outcome: Variable, variables: list[Variable], types: Variable | None
) -> tuple[pd.DataFrame, int]:
    """Return the candidate terms at the sites without missing values, and how many terms those support."""
    values, column_fields = _stack_variables([outcome, *variables, *([types] if types else [])])
    means = builder.sites.compute_means(values)
    means = means[~np.isnan(means[:, 0])]
    site_count = len(means)
    if site_count < MIN_SITES_PER_PREDICTOR:
        builder.build_sample(values, column_fields)  # raises InputError, naming the fields
    if types:
        type_sizes = means[:, -len(types.types) :].sum(axis=0)
        site_count = int(min(type_sizes[type_sizes >= MIN_REGIME_SITES], default=site_count))
    return _build_terms(means, outcome, variables), site_count // MIN_SITES_PER_PREDICTOR


def _select_predictors(
    candidates: pd.DataFrame, capacity: int, table: pd.DataFrame
) -> tuple[list[str], dict[str, str]]:
    """Return at most `capacity` varying, non-collinear candidates, and why each other one was dropped."""
    selected, dropped_fields = _rank_candidates(candidates, capacity, table)
    while len(selected) > 1:
        vif = compute_vif(candidates[selected])
        if vif.max() <= MAX_VIF:
            break
        # Among the predictors that tie for the highest VIF, drop the one ranked last.
        field = vif[vif >= min(vif.max() * (1 - 1e-9), SINGULAR_VIF)].index[-1]
        selected.remove(field)
        collinear_fields = _find_collinear_fields(candidates[field], candidates[selected])
        dropped_fields[field] = f"It cannot be told apart from {format_quoted_list(collinear_fields)}."
    reason = f"There are enough locations for only {format_count(capacity, 'predictor')}."
    dropped_fields |= dict.fromkeys(selected[capacity:], reason)
    if not selected[:capacity]:
        raise InputError("None of the catchment fields varies enough to be a predictor. Choose `predictors`.")
    return selected[:capacity], dropped_fields


def _rank_candidates(
    candidates: pd.DataFrame, capacity: int, table: pd.DataFrame
) -> tuple[list[str], dict[str, str]]:
    """Rank the aggregates first and then the land uses by frequency, dropping uninformative fields."""
    dropped_fields = {}
    for field, column in candidates.items():
        non_modal_count = len(column) - column.value_counts().max()
        if catchment_fields.matches_field(field, catchment_fields.OTHER):
            dropped_fields[field] = "These points have no land use."
        elif non_modal_count < MIN_NON_MODAL_SITES or is_constant(column.to_numpy()):
            dropped_fields[field] = "It is the same at nearly every location."
    totals = [field for field in candidates if catchment_fields.matches_field(field, catchment_fields.TOTAL)]
    interpolated = [field for field in catchment_fields.find_coverage_fields(table) if field in candidates]
    mixes = [field for field in candidates if catchment_fields.matches_field(field, catchment_fields.MIX)]
    aggregates = [*totals, *interpolated, *mixes]
    land_uses = [field for field in candidates if field not in aggregates and field not in dropped_fields]
    land_uses.sort(key=lambda field: -candidates[field].sum())

    is_small_model = capacity <= SMALL_MODEL_PREDICTORS
    fits_all_land_uses = len(land_uses) <= capacity
    if land_uses and (fits_all_land_uses or not is_small_model):
        dropped_fields |= dict.fromkeys(totals, "It is the sum of the land uses.")
    elif totals:
        reason = "With so few locations, the sum of all points stands for the land uses."
        dropped_fields |= dict.fromkeys(land_uses, reason)
    ranking = (
        [*land_uses, *aggregates] if is_small_model and fits_all_land_uses else [*aggregates, *land_uses]
    )
    return [field for field in ranking if field not in dropped_fields], dropped_fields


def _find_collinear_fields(column: pd.Series, others: pd.DataFrame) -> list[str]:
    """Return the few other predictors that explain most of `column`, by forward selection."""
    target = standardize(column.to_numpy())
    scores = others.apply(standardize)
    selected: list[str] = []
    while len(selected) < min(MAX_REPORTED_COLLINEAR, scores.shape[1]):
        residual_variances = {
            field: float(compute_residuals(target, scores[[*selected, field]].to_numpy()).var())
            for field in scores
            if field not in selected
        }
        selected.append(min(residual_variances, key=residual_variances.__getitem__))
        if residual_variances[selected[-1]] < 2 / MAX_VIF:
            break
    return selected


def _check_predictors(predictors: pd.DataFrame) -> None:
    site_count, predictor_count = predictors.shape
    constant_fields = list(predictors.columns[is_constant(predictors.to_numpy())])
    if constant_fields:
        raise InputError(
            f"{format_quoted_list(constant_fields)} has the same value everywhere. Remove it from "
            "`predictors`."
        )
    if predictor_count * MIN_SITES_PER_PREDICTOR > site_count:
        raise InputError(
            f"{format_count(site_count, 'location')} are too few for "
            f"{format_count(predictor_count, 'predictor')}: each needs {MIN_SITES_PER_PREDICTOR}. Keep at "
            f"most {site_count // MIN_SITES_PER_PREDICTOR} in `predictors`."
        )
    vif = compute_vif(predictors)
    collinear_fields = list(vif.index[vif >= SINGULAR_VIF])
    if collinear_fields:
        raise InputError(
            f"The predictors {format_quoted_list(collinear_fields, 20)} are collinear: one follows exactly "
            "from the others, as a total does from its parts. Remove one of them from `predictors`."
        )


def _build_regime_design(
    builder: SampleBuilder,
    outcome: Variable,
    variables: list[Variable],
    types: Variable,
    dropped_fields: dict[str, str],
) -> RegressionDesign:
    values, column_fields = _stack_variables([outcome, *variables, types])
    type_columns = slice(-len(types.types), None)
    term_count = sum(max(len(variable.types) - 1, 1) for variable in variables)
    min_sites = max(MIN_REGIME_SITES, MIN_SITES_PER_PREDICTOR * term_count)
    is_large = np.nansum(builder.sites.compute_means(values)[:, type_columns], axis=0) >= min_sites
    if is_large.sum() < 2:
        raise InputError(
            f"With {format_count(term_count, 'predictor')}, a type needs {min_sites} locations for a fit of "
            f"its own, and fewer than two types in “{types.field}” have that many. Use fewer `predictors` "
            "or fewer types."
        )
    in_small_type = types.values[:, ~is_large].sum(axis=1) > 0
    values[in_small_type] = np.nan
    reason = f"Its type has fewer than {min_sites} places, too few for a fit."
    sample = builder.build_sample(values, column_fields, np.where(in_small_type, reason, np.array(None)))
    type_names = np.array(types.types, object)
    site_types = type_names[sample.values[:, type_columns].argmax(axis=1)]
    regimes = pd.Series(pd.Categorical(site_types, type_names[is_large]))
    design = _split_sample(sample, outcome, variables, dropped_fields)
    for type_name in type_names[is_large]:
        predictors = design.predictors[regimes == type_name]
        if len(predictors) <= predictors.shape[1] + 1:
            raise InputError(
                f"Too few locations of the type “{type_name}” have neighbours. Choose other `weights`."
            )
        if is_constant(predictors.to_numpy()).any() or compute_vif(predictors).max() >= SINGULAR_VIF:
            raise InputError(
                f"Within the type “{type_name}”, the predictors {format_quoted_list(predictors)} are "
                "constant or collinear, so it cannot have a fit of its own. Choose `predictors` that vary "
                "within every type."
            )
    return replace(design, regimes=regimes, small_types=list(type_names[~is_large]))


def _split_sample(
    sample: Sample, outcome: Variable, variables: list[Variable], dropped_fields: dict[str, str]
) -> RegressionDesign:
    """Separate the outcome columns of `sample` from its predictor columns, and validate the latter."""
    predictors = _build_terms(sample.values, outcome, variables)
    _check_predictors(predictors)
    outcome_sample = replace(sample, values=sample.values[:, : outcome.values.shape[1]])
    return RegressionDesign(outcome_sample, predictors, dropped_fields)


def _build_terms(values: np.ndarray, outcome: Variable, variables: Sequence[Variable]) -> pd.DataFrame:
    """Name the columns after the outcome's. Types are dummy-coded, with the largest as the reference."""
    terms: dict[str, np.ndarray] = {}
    start = outcome.values.shape[1]
    for variable in variables:
        columns = values[:, start : start + variable.values.shape[1]].T
        start += len(columns)
        levels = {name: column for name, column in zip(variable.types, columns, strict=False) if column.any()}
        if len(levels) > 1:
            reference, *other_levels = levels
            for level in other_levels:
                terms[f"{variable.field}: {level} (against {reference})"] = levels[level]
        else:
            terms[variable.field] = columns[0]
    return pd.DataFrame(terms)


def _stack_variables(variables: Sequence[Variable]) -> tuple[np.ndarray, list[str]]:
    """Return the columns of all `variables`, and the source field of each column."""
    column_fields = [field for variable in variables for field in variable.column_fields]
    return np.hstack([variable.values for variable in variables]), column_fields
