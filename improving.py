"""The parts that networks are built from: activations, layers, losses, schedules and optimizers.

To add an activation, a loss, a schedule or an optimizer, add a line to its dictionary.

A layer holds several independent members, so that one matrix product serves them all. Between
layers a tensor is [members, units, rows]: with the rows last, the CPU works on many at a time.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from rowfit.backend import keras, tf
from rowfit.errors import require

Tensor = Any  # tf.Tensor, or anything that TensorFlow converts to one

# Activations and first weights

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": tf.identity,
    "relu": tf.nn.relu,
    "silu": lambda x: x * tf.sigmoid(x),
    "tanh": tf.tanh,
    "sigmoid": tf.sigmoid,
}

# Each takes a random generator and (members, outputs, inputs), and gives weights and biases.
INITIALIZERS: dict[str, Callable[[np.random.Generator, tuple[int, int, int]], tuple[Any, Any]]] = {
    "tutorial": lambda rng, shape: (rng.normal(0, 0.1, shape), 0.1),
    "glorot": lambda rng, shape: (rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape[1:])), 0.0),
    # An output layer starts at zero, so that the untrained network predicts the mean.
    "lecun": lambda rng, shape: (
        rng.normal(0, shape[2] ** -0.5, shape) * (shape[1] > 1),
        rng.normal(0, 0.3, (*shape[:2], 1)) * (shape[1] > 1),
    ),
}


# Layers


class Dense(tf.Module):
    """activation(weights · x + bias), for each member."""

    def __init__(self, weights: np.ndarray, bias: Any, activation: str, name: str) -> None:
        super().__init__(name=name)
        self.weights = variable(weights, f"{name}/weights")  # [members, outputs, inputs]
        self.bias = variable(np.broadcast_to(bias, (*weights.shape[:2], 1)), f"{name}/bias")
        self.activation = ACTIVATIONS[activation]

    def __call__(self, x: Tensor) -> Tensor:
        with tf.name_scope(self.name):
            return self.activation(self.before_activation(x))

    def before_activation(self, x: Tensor) -> Tensor:
        return self.weights @ x + self.bias  # [members, inputs, rows] -> [members, outputs, rows]


class PiecewiseLinear(tf.Module):
    """Gives each number a few learned curves, with a joint at each of its quantiles.

    A dense layer is slow to learn a sharp bend in one column. With these it is easy.
    """

    def __init__(
        self, sample: np.ndarray, members: int, bins: int, size: float, rng: np.random.Generator
    ) -> None:
        super().__init__(name="embedding")
        numbers = sample.shape[1]
        self.starts, self.slopes = np.zeros((2, numbers, bins, 1), dtype=np.float32)
        for j, column in enumerate(sample.T):
            edges = np.unique(column)
            if len(edges) > bins + 1:
                edges = np.unique(np.quantile(column, np.linspace(0, 1, bins + 1)))
            self.starts[j, : len(edges) - 1, 0] = edges[:-1]
            self.slopes[j, : len(edges) - 1, 0] = 1 / np.diff(edges)
        self.means = tf.reduce_mean(self.ramps(sample[:1000].T), axis=2, keepdims=True)
        self.members, self.curves = members, int(np.clip(256 // numbers, 1, 4))
        shape = (numbers, members * self.curves, bins)
        self.weights = variable(rng.normal(0, size / 0.3 / bins**0.5, shape), "embedding/weights")

    def ramps(self, x: Tensor) -> Tensor:
        """[numbers, rows] -> [numbers, bins, rows]: 0 before a bin, rising across it, 1 after."""
        return tf.clip_by_value((x[:, None] - self.starts) * self.slopes, 0.0, 1.0)

    def __call__(self, x: Tensor) -> Tensor:
        """[numbers, rows] -> [members, numbers, curves, rows]"""
        with tf.name_scope(self.name):
            curves = (0.3 * self.weights) @ (self.ramps(x) - self.means)  # 0.3 slows their learning
            curves = tf.reshape(curves, (len(self.starts), self.members, self.curves, -1))
            return tf.transpose(curves, (1, 0, 2, 3))


class Network(tf.Module):
    """Dense layers. With one member and no extras, this is the tutorial's network."""

    def __init__(
        self,
        sample: np.ndarray,  # some training rows, for the number of features and their quantiles
        rng: np.random.Generator,
        hidden_units: Sequence[int],
        activations: Sequence[str],
        initializer: str,
        members: int = 1,
        bins: int = 0,
        curve_size: float = 1.0,
        neighbour_features: int = 0,
        gates: np.ndarray | None = None,  # [members, features]: first values of a learned volume
    ) -> None:
        super().__init__(name="network")
        self.members, inputs = members, sample.shape[1] + neighbour_features
        self.gates = None if gates is None else variable(gates[:, :, None], "input/gates")
        self.numbers = np.flatnonzero([len(np.unique(column)) > 2 for column in sample.T])
        self.embedding = None
        if bins and len(self.numbers):
            self.embedding = PiecewiseLinear(
                sample[:, self.numbers], members, bins, curve_size, rng
            )
            inputs += len(self.numbers) * self.embedding.curves
        first_weights = partial(INITIALIZERS[initializer], rng)
        layers = []
        for number, (units, activation) in enumerate(
            zip(hidden_units, activations, strict=True), 1
        ):
            weights, bias = first_weights((members, units, inputs))
            layers.append(Dense(weights, bias, activation, f"hidden_{number}"))
            inputs = units
        weights, bias = first_weights((members, 1, inputs))
        self.layers = (*layers, Dense(weights, bias, "none", "output"))

    def __call__(self, x: Tensor, near: Tensor = None) -> Tensor:
        """x [rows, features] and near [rows, members, neighbour features] -> [members, rows]"""
        h = self.first_layer_inputs(x, near)
        for layer in self.layers:
            h = layer(h)
        return h[:, 0]

    def first_layer_inputs(self, x: Tensor, near: Tensor = None) -> Tensor:
        x = tf.transpose(x)  # [features, rows]
        gates = tf.ones((self.members, 1, 1)) if self.gates is None else self.gates
        parts = [gates * x]
        if self.embedding is not None:
            curves = self.embedding(tf.gather(x, self.numbers))
            if self.gates is not None:
                curves *= tf.gather(gates, self.numbers, axis=1)[..., None]
            width = len(self.numbers) * self.embedding.curves
            parts.append(tf.reshape(curves, (self.members, width, -1)))
        if near is not None:
            parts.append(tf.ones((self.members, 1, 1)) * tf.transpose(near, (1, 2, 0)))
        return tf.concat(parts, axis=1)

    def stuck_shares(self, x: Tensor, near: Tensor = None) -> tuple[float, float]:
        """In the worst layer, the share of outputs that are saturated and of units that are dead.

        Both mean a flat activation, through which no gradient passes.
        """
        h, saturated, dead = self.first_layer_inputs(x, near), 0.0, 0.0
        for layer in self.layers[:-1]:
            z = layer.before_activation(h)
            h = layer.activation(z)
            flat = np.abs(layer.activation(z + 0.1) - h) < 0.002  # a slope below 0.02
            if np.abs(layer.activation(tf.constant([-100.0, 100.0]))).max() < 10:
                saturated = max(saturated, flat.mean())  # flat at both ends, as tanh is
            else:
                dead = max(dead, flat.all(axis=2).mean())  # flat on one side, as ReLU is
        return float(saturated), float(dead)


class Linear(tf.Module):
    """θ · x in float64, where x's first column stands for the bias."""

    def __init__(self, theta: np.ndarray) -> None:
        super().__init__(name="linear")
        self.theta = tf.Variable(theta, dtype=tf.float64, name="theta")

    def __call__(self, x: Tensor) -> Tensor:
        return tf.linalg.matvec(x, self.theta)[None]  # [rows, features] -> [1 member, rows]

    def penalty(self, rate: float) -> Tensor:
        """λ × mean(θ²), without the bias."""
        return rate * tf.reduce_mean(self.theta[1:] ** 2)


def variable(values: np.ndarray, name: str) -> Tensor:
    return tf.Variable(values.astype(np.float32), name=name)


# Losses. Each averages over the last axis, the rows, and `weights` can leave some rows out.


def errors(prediction: Tensor, target: Tensor) -> Tensor:
    """Shapes (B, 1) and (B,) would broadcast to (B, B), where the best answer is a constant."""
    if tuple(prediction.shape) != tuple(target.shape):
        raise ValueError(f"Predictions have shape {prediction.shape}, but targets {target.shape}.")
    return tf.subtract(prediction, target)


def mse(prediction: Tensor, target: Tensor, weights: Tensor = 1.0) -> Tensor:
    return tf.reduce_mean(weights * errors(prediction, target) ** 2, axis=-1)


def rmse(prediction: Tensor, target: Tensor, weights: Tensor = 1.0) -> Tensor:
    # The floor keeps the square root's gradient finite at zero error.
    return tf.sqrt(tf.maximum(mse(prediction, target, weights), 1e-24))


def mae(prediction: Tensor, target: Tensor, weights: Tensor = 1.0) -> Tensor:
    return tf.reduce_mean(weights * tf.abs(errors(prediction, target)), axis=-1)


def huber(prediction: Tensor, target: Tensor, weights: Tensor = 1.0, delta: float = 0.4) -> Tensor:
    """Squared error up to `delta` and absolute error beyond, so that outliers pull less."""
    size = tf.abs(errors(prediction, target))
    inner = tf.minimum(size, delta)
    return tf.reduce_mean(weights * inner * (size - inner / 2), axis=-1)


LOSSES: dict[str, Callable[..., Tensor]] = {"rmse": rmse, "mse": mse, "mae": mae, "huber": huber}


def l2_penalty(network: Network, rate: float) -> Tensor:
    """rate × Σw² / 2 over the dense layers' weights."""
    return rate * tf.add_n([tf.nn.l2_loss(layer.weights) for layer in network.layers])


# Schedules. Each turns progress, from 0 to 1, into a share of the learning rate.

SCHEDULES: dict[str, Callable[[Tensor], Tensor]] = {
    "constant": tf.ones_like,
    "linear": lambda t: tf.minimum(t / 0.05, (1 - t) / 0.95),  # a short warm-up, then down to 0
    "cosine": lambda t: tf.minimum(t / 0.05, (1 + tf.cos(np.pi * t)) / 2),
}


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, name: str, rate: float, steps: int) -> None:
        self.shape, self.rate, self.steps = SCHEDULES[name], rate, steps

    def __call__(self, step: Tensor) -> Tensor:
        return self.rate * self.shape((tf.cast(step, tf.float32) + 0.5) / self.steps)


# Optimizers


class Muon(keras.optimizers.Adam):
    """Adam, except that a hidden layer's step is made equally long in every direction.

    The method is Keller Jordan's. Keras's version takes single matrices, not stacks of members.
    """

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        if not (variable.name.startswith("hidden") and "weights" in variable.name):
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, 0.9 * momentum + 0.1 * gradient)
        direction = orthogonalize(0.9 * momentum + 0.1 * gradient)
        size = 0.2 * max(variable.shape[1:]) ** 0.5  # about as long as Adam's step
        self.assign_sub(variable, learning_rate * size * direction)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push each matrix's singular values towards 1, by three Newton-Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:  # The wide way round is less work.
        return tf.linalg.matrix_transpose(orthogonalize(tf.linalg.matrix_transpose(matrices)))
    x = matrices * tf.math.rsqrt(tf.reduce_sum(matrices**2, (1, 2), keepdims=True) + 1e-24)
    for _ in range(3):
        square = tf.matmul(x, x, transpose_b=True)
        x = 3.4445 * x + (2.0315 * square @ square - 4.775 * square) @ x
    return x


OPTIMIZERS: dict[str, Callable[..., Any]] = {
    "sgd": keras.optimizers.SGD,
    "momentum": partial(keras.optimizers.SGD, momentum=0.9),
    "adagrad": keras.optimizers.Adagrad,
    "rmsprop": keras.optimizers.RMSprop,
    "adam": partial(keras.optimizers.Adam, epsilon=1e-8),
    "adamw": partial(keras.optimizers.AdamW, epsilon=1e-8),
    "muon": partial(Muon, beta_2=0.99, epsilon=1e-8),
}


def make_optimizer(name: str, rate: Any, weight_decay: float = 0, clip_norm: float = 0) -> Any:
    """`clip_norm` limits the length of all gradients taken together, as in the tutorials."""
    decay = {"weight_decay": weight_decay} if weight_decay else {}  # AdamW has its own default
    optimizer = OPTIMIZERS[name](learning_rate=rate, global_clipnorm=clip_norm or None, **decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gates"])
    return optimizer


def check_names(settings: Any) -> None:
    """Refuse a name that none of the dictionaries above has."""
    menus: dict[str, Any] = {
        "activation": ACTIVATIONS,
        "initializer": INITIALIZERS,
        "loss": LOSSES,
        "schedule": SCHEDULES,
        "optimizer": OPTIMIZERS,
    }
    for setting, menu in menus.items():
        for name in np.atleast_1d(getattr(settings, setting)).tolist():
            require(name in menu, f"--{setting} is one of {', '.join(menu)}; not {name!r}.")
