"""Fitting the neighbours: learning what "near" means for a table, with one weight a column."""

import numpy as np

from rowfit.model.inputs import Standardizer
from rowfit.model.neighbours import (
    MANY_ROWS,
    MOST_COLUMNS,
    Neighbours,
    describe,
    distances,
    search,
    searched,
    tree_of,
)
from rowfit.prepare import split
from rowfit.prepare.dataset import Dataset
from rowfit.prepare.split import Folds
from rowfit.support import host
from rowfit.support.stats import relevance, sample, soft_clip, some_of, z_scores

DENSER = 0.9  # Ten times the rows must bring the error down to this share.
MOST_TRIED = 250_000  # rows, on which that is tried
USUAL_COUNT = 20  # neighbours
FEWEST_ROUNDS, MOST_ROUNDS = 10, 28  # of searching for neighbours, as the weights are learned


def fit_neighbours(
    z: np.ndarray,
    target: np.ndarray,
    folds: Folds,
    count: int,
    rng: np.random.Generator,
) -> tuple[Neighbours, np.ndarray]:
    """The lookup for new rows, and features [rows, members, features] for the rows of the folds."""
    train = ~folds.is_validation
    blocks = folds.blocks
    y = z_scores(target, like=target[train]).astype(np.float32)
    # Whoever asks for few neighbours wants speed.
    effort = float(np.clip(count / USUAL_COUNT, 0.25, 1))
    columns, weights, noise = choose_columns(z, y, blocks, train, rng, effort)
    points = z[:, columns] * weights

    every = np.arange(len(y))
    found, real = search_other_blocks(points, every, folds.learned, blocks, count)
    # A member is never shown a neighbour from the fold that it holds out.
    near = describe(points, points, y, found, folds.trains[found] & real[..., None], noise)
    centre = near[train].mean((0, 1))
    spread = near[train].std((0, 1)) + 1e-6
    centre[:4], spread[:4] = 0, 1  # These are made of targets, and already in scale.
    stored = points[folds.stored], y[folds.stored]
    lookup = Neighbours(count, columns, weights, noise, *stored, centre, spread, searched(len(y)))
    return lookup, soft_clip((near - centre) / spread, 8)


def would_help(data: Dataset) -> bool:
    """Whether near rows keep telling more as rows get denser: detail that a network would miss."""
    rows = some_of(~data.split.test, MOST_TRIED)
    x = data.encoder.scale(data.raw[rows])
    blocks = data.split.blocks[rows]
    rng = np.random.default_rng(0)
    every = np.ones(len(x), bool)
    z = Standardizer.fit(x[sample(every)]).apply(x)
    y = z_scores(data.y[rows]).astype(np.float32)
    columns, weights, noise = choose_columns(z, y, blocks, every, rng, most_rows=5000)
    points = z[:, columns] * weights
    asking = sample(blocks == blocks[0], 1500)
    errors = []
    for usable in (every, rng.random(len(y)) < 0.1):
        found, real = search_other_blocks(points, asking, usable, blocks, 16)
        estimates = describe(points[asking], points, y, found, real[..., None], noise)[:, 0, 0]
        errors.append(np.mean((estimates - y[asking]) ** 2) ** 0.5)
    return bool(errors[0] < DENSER * errors[1])


def search_other_blocks(
    points: np.ndarray,
    rows: np.ndarray,
    usable: np.ndarray,
    blocks: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of `rows`, never from their own block, and which of the places are filled."""
    found = np.zeros((len(rows), count), int)
    real = np.zeros((len(rows), count), bool)
    points = points[:, : searched(len(points))]

    def ask(block: int) -> None:
        others = np.flatnonzero(usable & (blocks != block))
        asking = blocks[rows] == block
        if len(others):
            nearest = search(tree_of(points[others]), points[rows[asking]], count)
            found[asking, : nearest.shape[1]] = others[nearest]
            real[asking, : nearest.shape[1]] = True

    host.on_all_cores(ask, np.unique(blocks[rows]), worth_it=len(rows) > MANY_ROWS)
    return found, real


def choose_columns(
    z: np.ndarray,
    y: np.ndarray,
    blocks: np.ndarray,
    train: np.ndarray,
    rng: np.random.Generator,
    effort: float = 1.0,
    most_rows: int = 60_000,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The heaviest columns, their weights, and the noise."""
    some = sample(train)
    rows = np.sort(sample(train, most_rows))
    columns = np.argsort(-relevance(z[some], y[some]), kind="stable")[: 2 * MOST_COLUMNS]
    weights, noise = learn_weights(z[rows][:, columns], y[rows], blocks[rows], rng, effort)
    heaviest = np.argsort(-weights, kind="stable")[:MOST_COLUMNS]
    return columns[heaviest], weights[heaviest], noise


def learn_weights(
    z: np.ndarray, y: np.ndarray, blocks: np.ndarray, rng: np.random.Generator, effort: float
) -> tuple[np.ndarray, float]:
    """Column weights and noise, by Adam on the error of kriging each row from other blocks."""
    rounds = int(effort * np.clip(len(z) ** 0.5 / 4, FEWEST_ROUNDS, MOST_ROUNDS)) + 1
    steps, batch, count = 4, 128, 16
    logs = np.append(np.full(z.shape[1], -0.5 * np.log(z.var(axis=0).sum() + 1e-9)), -2.0)
    momentum, power = np.zeros((2, len(logs)))
    for step in range(rounds * steps):
        weights = np.exp(logs[:-1]).astype(np.float32)
        if step % steps == 0:  # The neighbours change slowly, and searching is the dear part.
            turn = rng.permutation(split.BLOCKS)[blocks] + rng.random(len(z))
            rows = np.argsort(turn)[: steps * batch]
            points = (z * weights)[:, np.argsort(-weights, kind="stable")]
            found, real = search_other_blocks(points, rows, np.ones(len(z), bool), blocks, count)
        some = rng.permutation(len(rows))[:batch]
        offsets = (z[found[some]] - z[rows[some], None]) * weights
        gradient = kriging_gradient(
            offsets, y[found[some]], real[some], y[rows[some]], np.exp(logs[-1])
        )
        gradient[:-1] += 5 * (logs[:-1] - logs[:-1].mean()) / len(z)  # With few rows, stay even.
        momentum += (gradient - momentum) * max(0.2, 1 / (step + 1))
        power += (gradient**2 - power) * max(0.05, 1 / (step + 1))
        rate = 0.3 * min(1, 2 - 2 * step / (rounds * steps))
        logs -= rate * momentum / (np.sqrt(power) + 0.1 * np.sqrt(power.mean()) + 1e-12)
    # The gradient holds the neighbours fixed, so it misses that sharper weights find better ones.
    logs[:-1] += 0.3 * (logs[:-1] - np.median(logs[:-1]))
    return np.exp(logs[:-1]).astype(np.float32), float(np.exp(logs[-1]) + 1e-3)


def kriging_gradient(
    offsets: np.ndarray, near_y: np.ndarray, real: np.ndarray, y: np.ndarray, noise: float
) -> np.ndarray:
    """The gradient of log(RMSE) by the log of each column's weight, then of the noise."""
    distance, among = distances(offsets)
    likeness, covariance = np.exp(-distance), np.exp(-among)
    diagonal = np.where(real, noise + 1e-3, 1e12)[..., None] * np.eye(real.shape[1])
    solved = np.linalg.solve(covariance + diagonal, np.stack([likeness, near_y], axis=-1))
    kriging = solved[..., 0]
    error = (solved[..., 0] * near_y).sum(1) - y
    pull = solved[..., 1] * (error / (error @ error + 1e-12))[:, None]
    # A weight stretches the distances to the row, and the distances among the neighbours.
    to_row = -pull * likeness / (distance + 1e-3)
    between = (
        (kriging[:, :, None] * pull[:, None, :]).astype(offsets.dtype) * covariance / (among + 1e-3)
    )
    between += between.transpose(0, 2, 1)
    by_weight = np.einsum("rk,rkc->c", to_row + between.sum(2), offsets**2)
    by_weight -= np.einsum("rkc,rkc->c", between @ offsets, offsets)
    return np.append(by_weight, -noise * (kriging * pull).sum())
