"""What a run aims at. Its stopping step, its blend, its shift and its scores all go by this."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rowfit.support.lazy import optimize
from rowfit.support.stats import TINY

NAMES = {"mse": "RMSE", "mae": "MAE", "poisson": "Poisson deviance"}
KNOWN = (*NAMES, "quantile")  # Any other loss comes with its own function.
RowLosses = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Aim:
    loss: str = "mse"
    quantile: float = 0.5
    # From predictions and targets to each row's loss. It is the user's code, so no model holds it.
    own: RowLosses | None = field(default=None, metadata={"saved": False})

    @property
    def name(self) -> str:
        """Of its score."""
        if self.loss == "quantile":
            return f"{self.quantile:g} pinball loss"
        return NAMES.get(self.loss, f"{self.loss} loss")

    @property
    def is_rmse(self) -> bool:
        return self.loss == "mse"

    @property
    def is_poisson(self) -> bool:
        return self.loss == "poisson"

    @property
    def is_quantile(self) -> bool:
        return self.loss in ("mae", "quantile")

    @property
    def centre_name(self) -> str:
        """Of the one number that scores best."""
        if self.is_quantile:
            return "the median" if self.quantile == 0.5 else f"the {self.quantile:g} quantile"
        return "the mean" if self.loss in KNOWN else "one number"

    @property
    def line_name(self) -> str:
        if self.is_quantile:
            return "quantile regression"
        return "Poisson regression" if self.is_poisson else "least squares"

    def losses(self, prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        """[rows]"""
        if self.own:
            return self.own(prediction, y)
        short = y - prediction
        if self.is_poisson:
            ratio = np.maximum(y, TINY) / np.maximum(prediction, 1e-30)
            return np.maximum(2 * (y * np.log(np.maximum(ratio, TINY)) - short), 0)
        if self.loss == "quantile":
            return np.maximum(self.quantile * short, (self.quantile - 1) * short)
        return np.abs(short) if self.loss == "mae" else short**2

    def score(self, prediction: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """Of the rows whose prediction isn't NaN."""
        rows = ~np.isnan(prediction)
        if not rows.any():
            return float("nan")
        mean = np.average(self.losses(prediction[rows], y[rows]), weights=weights[rows])
        return float(np.sqrt(mean) if self.is_rmse else mean)

    def centre(self, y: np.ndarray, weights: np.ndarray) -> float:
        """The one number that scores best."""
        mean = np.full(len(y), np.average(y, weights=weights))
        factor, shift = self.correction(mean, y, weights)
        return float(factor * mean[0] + shift)

    def flat_score(self, y: np.ndarray, weights: np.ndarray) -> float:
        """That number's score."""
        return self.score(np.full(len(y), self.centre(y, weights)), y, weights)

    def correction(
        self, prediction: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float]:
        """The factor and the shift with which these predictions score best."""
        short = y - prediction
        if self.is_poisson:  # A shift could take a rate below 0.
            return float((weights @ y) / (weights @ prediction) or 1), 0.0
        if self.is_quantile:
            shift = np.quantile(short, self.quantile, weights=weights, method="inverted_cdf")
        elif self.own and np.ptp(short):
            shift = optimize.minimize_scalar(
                lambda shift: self.score(prediction + shift, y, weights),
                bounds=(short.min(), short.max()),
                options={"xatol": 1e-4 * np.abs(short).mean()},
            ).x
        else:
            shift = np.average(short, weights=weights)
        return 1.0, float(shift)


RMSE = Aim()
MAE = Aim("mae")
