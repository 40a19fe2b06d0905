"""The ways to scale one column. Each is fitted on training rows, then applied to any row."""

from dataclasses import dataclass, replace

import numpy as np

from rowfit.errors import InputError, require
from rowfit.support.stats import sigma, skew

METHODS = {"auto": 0, "linear": 0, "z-score": 0, "log": 0, "clip": 2, "binary": 1, "none": 0}


@dataclass(frozen=True)
class Scale:
    """An optional cut (a clip or a threshold) or log, then `(value - centre) / spread`."""

    method: str = "none"
    centre: float = 0.0
    spread: float = 1.0
    low: float = 0.0  # clip's limits, binary's threshold, or the range over which a log bends
    high: float = 0.0
    offset: float | None = None  # if set, take log(value + offset)

    def cut(self, values: np.ndarray) -> np.ndarray:
        """What is left of the values before they are scaled. A straight line gets these too."""
        if self.method == "binary":
            return np.where(values > self.low, 1.0, -1.0)
        return np.clip(values, self.low, self.high) if self.method == "clip" else values

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Scale values that have been cut."""
        if self.offset is not None:
            # Beyond the training range the curve goes on straight, so any new value has an answer.
            inside = np.clip(values, self.low, self.high) + self.offset
            values = np.log(inside) + (values + self.offset - inside) / inside
        return (values - self.centre) / self.spread

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        """The reverse of `apply`, which brings a prediction back to its own units."""
        values = scaled * self.spread + self.centre
        if self.offset is None:
            return values
        inside = np.clip(values, np.log(self.low + self.offset), np.log(self.high + self.offset))
        return np.exp(inside) * (1 + values - inside) - self.offset


def parse_method(spec: str) -> tuple[str, list[float]]:
    """Split "clip:0:5000" into its method and numbers."""
    method, *words = spec.replace("zscore", "z-score").split(":")
    try:
        numbers = [float(word) for word in words]
        if len(numbers) in (0, METHODS[method]) and np.isfinite(numbers).all():
            return method, numbers
    except KeyError, ValueError:
        pass
    raise InputError(
        f"{spec!r} is not a scaling method. Choose from {', '.join(METHODS)}, "
        "clip:LOW:HIGH or binary:THRESHOLD."
    )


def fit_scale(values: np.ndarray, spec: str) -> Scale:
    method, numbers = parse_method(spec)
    low, high = float(values.min()), float(values.max())
    if method == "none":
        return Scale()
    if method == "z-score":
        return Scale(method, float(values.mean()), float(values.std()) if low < high else 1.0)
    if method == "binary":
        return Scale(method, low=numbers[0] if numbers else float(np.median(values)))
    if method == "log":  # log(x + 1), after moving any negative values up to zero
        return Scale(method, low=low, high=high, offset=1 - min(low, 0))
    scale = Scale("linear")
    if method == "clip":
        low, high = numbers or np.percentile(values, [1, 99]).tolist()
        require(low < high or not numbers, f"In {spec!r}, the lower limit must come first.")
        scale = Scale(method, low=low, high=high)
    if method == "auto" and is_long_tailed(values):
        offset = 0.0 if low > 0 else 0.1 * float(np.median(values[values > 0]))
        logged = Scale("log, linear", low=low, high=high, offset=offset)
        if abs(skew(logged.apply(values))) < skew(values):
            scale = logged
    low, high = scale.apply(np.array([low, high])).tolist()
    return replace(scale, centre=(low + high) / 2, spread=(high - low) / 2 or 1.0)


def fit_target_scale(
    target: np.ndarray, log: bool, unit: float, weights: np.ndarray | None = None
) -> Scale:
    """What a network is asked to predict: the standardized target, or the target in some unit."""
    if unit:
        return Scale(spread=unit)
    scale = Scale()
    if log and target.min() >= 0 and skew(target) > 0.5:
        # A generous offset keeps the smallest targets from outweighing the rest.
        scale = Scale("log", low=target.min(), high=target.max(), offset=0.5 * target.mean())
    bent = scale.apply(target)
    return replace(scale, centre=np.average(bent, weights=weights), spread=sigma(bent, weights))


def rate_scale(mean: float, highest: float) -> Scale:
    """For the Poisson loss: the log of the target over its mean."""
    return Scale("log", centre=np.log(mean), low=1e-100 * mean, high=highest, offset=0.0)


def is_long_tailed(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and skew(values) > 1)
