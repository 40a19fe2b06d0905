"""Held-out rows with their predictions: the scores, and how sure those are."""

from dataclasses import dataclass

import numpy as np

from rowfit.least_squares import rmse

CONFIDENCE = 0.95


@dataclass(frozen=True)
class HeldOut:
    y: np.ndarray
    prediction: np.ndarray
    clusters: np.ndarray | None = None  # labels that rows share if their errors go together
    optimism: float = 1.0  # how far the choices that were made on these rows may move their score
    bounds: np.ndarray | None = None  # [2, rows]: lower and upper

    @property
    def errors(self) -> np.ndarray:
        return self.prediction - self.y

    @property
    def rmse(self) -> float:
        return rmse(self.errors)

    def joined(self, other: "HeldOut") -> "HeldOut":
        """With more rows, each of which stands alone."""
        y, prediction = np.append(self.y, other.y), np.append(self.prediction, other.prediction)
        clusters = self.clusters
        if clusters is not None:
            clusters = np.append(clusters, clusters.max() + 1 + np.arange(len(other.y)))
        return HeldOut(y, prediction, clusters, self.optimism)

    def rmse_range(self) -> tuple[float, float]:
        """Where the RMSE of many more such rows would lie. Heavy tails and clusters widen it."""
        from scipy.special import chdtri

        squares, labels = self.errors**2, self.clusters
        labels = (
            np.arange(len(squares)) if labels is None else np.unique(labels, return_inverse=True)[1]
        )
        sums = np.bincount(labels, squares / (squares.mean() or 1) - 1)
        shared = np.sum(np.bincount(labels, self.errors) ** 2) / (squares.sum() or 1)
        # As many independent normal errors as would leave the mean square equally unsure.
        freedom = min(len(squares) / max(1, shared), 2 * len(squares) ** 2 / (sums @ sums + 1e-300))
        tails = np.array([1 - CONFIDENCE, 1 + CONFIDENCE]) / 2
        low, high = self.rmse * np.sqrt(freedom / chdtri(freedom, tails))
        return float(low / self.optimism), float(high * self.optimism)

    def figures(self) -> dict[str, object]:
        variance = self.y.var()
        return {
            "rows": len(self.y),
            "rmse": self.rmse,
            "rmse_range": self.rmse_range(),
            "mae": float(np.abs(self.errors).mean()),
            "r_squared": 1 - self.rmse**2 / variance if variance else np.nan,
            "bias": float(self.errors.mean()),
        }


def optimism(choices: int, rows: int) -> float:
    """Akaike's allowance, as a factor on the RMSE, for numbers chosen on the same rows."""
    return float(np.sqrt((rows + choices) / max(rows - choices, rows / 2)))
