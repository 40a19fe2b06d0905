"""Fitting the encoding on the training rows: levels, fill values and scales."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rowfit.columns import Column, fit_column, held_out_means, is_near_unique
from rowfit.encoding import Encoding, Feature, Values
from rowfit.errors import require
from rowfit.outputs import free_name
from rowfit.scaling import fit_scale, skew
from rowfit.source import Source


def fit_encoding(
    source: Source, train: np.ndarray, method: str, exceptions: Mapping[str, str]
) -> tuple[Encoding, dict[str, str]]:
    """The encoding, and the reason for each column that it leaves out."""
    target = source.values[source.target][train]
    require(
        np.ptp(target) > 0,
        f"The target {source.target!r} is {target[0]:g} in every training row, so there is "
        "nothing to predict. Name another column with --target.",
    )
    columns, features, left_out = [], [], dict(source.left_out)
    taken = {source.target, *source.candidates}
    for name in source.candidates:
        values = {n: source.values[n][train] for n in source.ratios.get(name, [name])}
        kind = source.kinds.get(name, "ratio")
        if kind == "category" and name not in source.insisted and is_near_unique(values[name]):
            left_out[name] = "text that differs in most rows"
            continue
        if kind == "ratio":
            column = Column(name, kind, source.ratios[name])
            column = replace(column, flag_blanks=bool(np.isnan(column.expand(values)[""]).any()))
        else:
            column = fit_column(name, kind, values[name], target)
        if fitted := _fit_features(column, values, exceptions.get(name, method), taken):
            columns.append(column)
            features += fitted
        else:
            left_out[name] = "constant or empty"
    reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:10])
    require(columns, f"No column is left to predict {source.target!r} from. {reasons}".strip())

    needed = {source.target, *(name for column in columns for name in column.sources)}
    kinds = {name: kind for name, kind in source.kinds.items() if name in needed}
    readings = {name: source.readings[name] for name in kinds}
    return Encoding(source.target, columns, features, kinds, readings, source.positions), left_out


def _fit_features(column: Column, values: Values, method: str, taken: set[str]) -> list[Feature]:
    """A feature for each of the column's numbers that varies. `taken` collects their names."""
    if method == "auto" and column.kind in ("date", "category"):
        method = "linear"
    features = []
    for part, raw in column.expand(values).items():
        known = raw[~np.isnan(raw)]
        if len(known) == 0 or known.min() == known.max():
            continue
        is_flag = part.startswith("=") or part in (" (blank)", " (rare)", " (weekend)")
        fill = float(known.mean() if column.kind == "category" or is_flag else np.median(known))
        filled = np.where(np.isnan(raw), fill, raw)
        scale = fit_scale(filled, "none" if is_flag else method)
        name = free_name(column.name + part, taken) if part else column.name
        taken.add(name)
        figures = fill, float(known.min()), float(known.max()), skew(known)
        features.append(Feature(name, column.name, part, is_flag, *figures, scale))
    return features


def hide_own_targets(
    encoding: Encoding,
    x: np.ndarray,
    values: Values,
    train: np.ndarray,
    blocks: np.ndarray,
    in_time: bool,
) -> None:
    """In `x`, replace the training rows' level means by means that leave their own block out."""
    columns = {column.name: column for column in encoding.columns}
    for j, feature in enumerate(encoding.features):
        if feature.part == " (mean target)":
            codes = columns[feature.column].codes(values[feature.column][train])
            means = held_out_means(codes, values[encoding.target][train], blocks[train], in_time)
            x[train, j] = feature.scale.apply(means)
