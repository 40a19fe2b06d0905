"""The parts that networks are built from: layers, losses and optimizers, and then the extras.

To add an activation, a loss, a schedule or an optimizer, add a line to its dictionary.
docs/first-hour.md has examples.

Between layers a tensor is [members, units, rows]. Members are independent copies of the network,
which one matrix product serves all at once; a plain network has one. With the rows last, the CPU
works on many of them at a time.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rowfit.support.backend import keras, tf
from rowfit.support.stats import bin_edges

Tensor = Any  # tf.Tensor, or anything that TensorFlow converts to one
Layer = Callable[..., Tensor]

# The dense layer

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
    "lecun": lambda rng, shape: (
        rng.normal(0, shape[2] ** -0.5, shape),
        rng.normal(0, 0.3, (*shape[:2], 1)),
    ),
}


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


class Dropout(tf.Module):
    """In training, silences a random share of the units, so that none can be relied on."""

    def __init__(self, share: float, rng: np.random.Generator) -> None:
        super().__init__(name="dropout")
        self.share = share
        self.random = tf.random.Generator.from_seed(rng.integers(2**31))

    def __call__(self, x: Tensor, training: bool) -> Tensor:
        if not training:
            return x
        kept = self.random.uniform(tf.shape(x)) >= self.share
        return tf.where(kept, x / (1 - self.share), 0.0)  # Louder, so that the mean stays.


def variable(values: np.ndarray, name: str) -> Tensor:
    return tf.Variable(values.astype(np.float32), name=name)


# A network


class Network(tf.Module):
    """One layer after another. Any callable that takes and gives [members, units, rows] is one."""

    def __init__(self, input_layer: Layer, example: Sequence[np.ndarray]) -> None:
        super().__init__(name="network")
        self.input_layer = input_layer
        self.layers: list[Layer] = []
        self.first_rows = [part[:2] for part in example]
        self.example = input_layer(*self.first_rows)  # those rows as the next layer will get them

    @property
    def width(self) -> int:
        return self.example.shape[1]

    @property
    def dense_layers(self) -> list[Dense]:
        return [layer for layer in self.layers if isinstance(layer, Dense)]

    def add(self, layer: Layer) -> None:
        self.layers.append(layer)
        self.example = self.through(layer, self.example, training=False)

    def __call__(self, *inputs: Tensor, training: bool = False) -> Tensor:
        h = self.input_layer(*inputs)
        for layer in self.layers:
            h = self.through(layer, h, training)
        return tf.squeeze(h, axis=1)  # [members, rows]

    @staticmethod
    def through(layer: Layer, h: Tensor, training: bool) -> Tensor:
        if isinstance(layer, keras.Layer):  # Keras expects the units last, unless given an axis.
            turn = (0, 2, 1) if getattr(layer, "axis", -1) in (-1, [-1]) else (0, 1, 2)
            return tf.transpose(layer(tf.transpose(h, turn), training=training), turn)
        asks = "training" in inspect.signature(layer).parameters
        return layer(h, training=training) if asks else layer(h)


# Losses. Yours needs only (prediction, target). These also take each row's weight, which is 0 to
# leave it out, and so serve all members at once: each averages over the last axis, the rows.


def errors(prediction: Tensor, target: Tensor) -> Tensor:
    """Shapes (B, 1) and (B,) would broadcast to (B, B), where the best answer is a constant."""
    if tuple(prediction.shape) != tuple(target.shape):
        raise ValueError(f"Predictions have shape {prediction.shape}, but targets {target.shape}.")
    return tf.subtract(prediction, target)


def mse(prediction: Tensor, target: Tensor, weights: Tensor = 1.0) -> Tensor:
    return tf.reduce_mean(weights * tf.square(errors(prediction, target)), axis=-1)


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


def pinball(prediction: Tensor, target: Tensor, weights: Tensor = 1.0, q: float = 0.5) -> Tensor:
    """Too low costs q a unit, and too high 1 - q. So the best answer is the q quantile."""
    error = errors(prediction, target)
    return tf.reduce_mean(weights * tf.maximum(-q * error, (1 - q) * error), axis=-1)


def poisson(prediction: Tensor, target: Tensor, weights: Tensor = 1.0) -> Tensor:
    """Half the Poisson deviance. It gets the logs of both, which keeps a prediction above 0."""
    rate, count = tf.exp(tf.minimum(prediction, 20.0)), tf.exp(target)
    return tf.reduce_mean(weights * (rate - count * (1 + errors(prediction, target))), axis=-1)


LOSSES: dict[str, Callable[..., Tensor]] = {"rmse": rmse, "mse": mse, "mae": mae, "huber": huber}
LOSSES |= {"quantile": pinball, "poisson": poisson}


def loss_of(name: str, quantile: float | None) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    return for_members(partial(LOSSES[name], q=quantile) if quantile else LOSSES[name])


def for_members(loss: Callable[..., Tensor]) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """Any loss, as one that takes [members, rows] and `weights`."""
    parameters = inspect.signature(loss).parameters
    required = [each for each in parameters.values() if each.default is each.empty]
    if "weights" in parameters or len(required) == 3:
        return loss

    def one_by_one(prediction: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        # This leaves a prediction as it is, but multiplies its gradient by its weight.
        fixed = tf.stop_gradient(prediction)
        prediction = fixed + weights * (prediction - fixed)
        # A row that is left out becomes a perfect prediction of 1, which teaches nothing.
        both = (tf.unstack(tf.where(weights > 0, side, 1.0)) for side in (prediction, target))
        return tf.stack([tf.reduce_mean(loss(*own)) for own in zip(*both, strict=True)])

    return one_by_one


def l2_penalty(network: Network, rate: float) -> Tensor:
    """rate × Σw² / 2 over the dense layers' weights."""
    return rate * tf.add_n([tf.nn.l2_loss(layer.weights) for layer in network.dense_layers])


# Optimizers. Yours needs a `learning_rate` and `apply`, and `build` if it remembers anything.


class GradientDescent:
    """Step straight downhill."""

    def __init__(self, learning_rate: Tensor) -> None:
        self.learning_rate = learning_rate

    def apply(self, gradients: list[Tensor], weights: list[Tensor]) -> None:
        for gradient, weight in zip(gradients, weights, strict=True):
            weight.assign_sub(self.learning_rate * gradient)


class Momentum:
    """Keep most of the last step's speed, as a ball does. Zigzags cancel out, and slopes add up."""

    def __init__(self, learning_rate: Tensor, momentum: float = 0.9) -> None:
        self.learning_rate, self.momentum = learning_rate, momentum

    def build(self, weights: list[Tensor]) -> None:
        self.velocities = [tf.Variable(tf.zeros_like(weight)) for weight in weights]

    def apply(self, gradients: list[Tensor], weights: list[Tensor]) -> None:
        for gradient, weight, velocity in zip(gradients, weights, self.velocities, strict=True):
            velocity.assign(self.momentum * velocity - self.learning_rate * gradient)
            weight.assign_add(velocity)


class Adam:
    """Momentum, with each weight's step divided by the usual size of its gradient."""

    def __init__(self, learning_rate: Tensor, beta_1: float = 0.9, beta_2: float = 0.999) -> None:
        self.learning_rate = learning_rate
        self.beta_1, self.beta_2 = beta_1, beta_2  # how long gradients and their squares are kept

    def build(self, weights: list[Tensor]) -> None:
        self.steps = tf.Variable(0.0)
        self.means = [tf.Variable(tf.zeros_like(weight)) for weight in weights]
        self.squares = [tf.Variable(tf.zeros_like(weight)) for weight in weights]

    def apply(self, gradients: list[Tensor], weights: list[Tensor]) -> None:
        step = self.steps.assign_add(1.0)
        values = dict(lr=self.learning_rate, beta1=self.beta_1, beta2=self.beta_2, epsilon=1e-8)
        values |= dict(beta1_power=self.beta_1**step, beta2_power=self.beta_2**step)
        each = zip(gradients, weights, self.means, self.squares, strict=True)
        for gradient, weight, mean, square in each:
            # It is one operation in TensorFlow, where Keras's Adam would trace twenty.
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle, m=mean.handle, v=square.handle, grad=gradient, **values
            )


OPTIMIZERS: dict[str, Callable[..., Any]] = {
    "sgd": GradientDescent,
    "momentum": Momentum,
    "adagrad": keras.optimizers.Adagrad,
    "rmsprop": keras.optimizers.RMSprop,
    "adam": Adam,
    "adamw": Adam,  # With a weight_decay, which every optimizer takes, Adam is AdamW.
}

# Each turns progress, from 0 to 1, into a share of the learning rate.
SCHEDULES: dict[str, Callable[[Tensor], Tensor]] = {
    "constant": tf.ones_like,
    "linear": lambda t: tf.minimum(t / 0.05, (1 - t) / 0.95),  # a short warm-up, then down to 0
    "cosine": lambda t: tf.minimum(t / 0.05, (1 + tf.cos(np.pi * t)) / 2),
}


class Schedule:
    """The learning rate at each step. It starts afresh after each of `ends`."""

    def __init__(self, name: str, rate: float, ends: Sequence[int]) -> None:
        self.shape = SCHEDULES[name]
        self.rate = rate
        self.ends = ends

    def __call__(self, step: Tensor) -> Tensor:
        step = tf.cast(step, tf.float32) + 0.5
        progress = 0.0
        for start, end in pairwise([0, *self.ends]):
            progress = tf.where(step > start, (step - start) / (end - start), progress)
        return self.rate * self.shape(progress)


class Optimizer:
    """One of OPTIMIZERS, with what they all share: the schedule, and weight decay."""

    def __init__(
        self, name: str, schedule: Schedule, decay: float, network: Network, weights: list[Tensor]
    ) -> None:
        self.schedule, self.decay = schedule, decay
        self.steps = tf.Variable(0.0)
        self.rule = OPTIMIZERS[name](learning_rate=float(schedule.rate))
        if isinstance(self.rule, keras.Optimizer):  # It has its own variable for the rate.
            self.rate = self.rule.learning_rate
            self.rule.weight_decay = None
        else:
            self.rate = tf.Variable(0.0)
            self.rule = OPTIMIZERS[name](learning_rate=self.rate)

        # Only dense layers' weights and the curves decay: not biases, gates or a layer of yours.
        matrices = [layer.weights for layer in network.dense_layers]
        self.decaying = [*matrices, *network.input_layer.decaying] if decay else []  # type: ignore[attr-defined]
        if isinstance(self.rule, Muon):
            self.rule.build(weights, hidden=matrices[:-1])
        elif hasattr(self.rule, "build"):
            self.rule.build(weights)

    def apply(self, gradients: list[Tensor], weights: list[Tensor]) -> None:
        self.rate.assign(self.schedule(self.steps))
        self.steps.assign_add(1.0)
        kept = 1 - self.rate * self.decay
        for weight in self.decaying:
            weight.assign(kept * weight)
        self.rule.apply([tf.convert_to_tensor(gradient) for gradient in gradients], weights)


def clip(gradients: list[Tensor], longest: float, members: int) -> list[Tensor]:
    """Shorten each member's gradient, taken over all of its weights, to `longest` at most."""
    # A row for each member. Weights that they all share have one row, and count for each.
    rows = [
        tf.reshape(g, (members if g.shape[:1] == [members] and len(g.shape) > 2 else 1, -1))
        for g in map(tf.convert_to_tensor, gradients)
    ]
    lengths = tf.sqrt(sum(tf.reduce_sum(row**2, axis=1, keepdims=True) for row in rows))
    shares = longest / tf.maximum(lengths, longest)
    shortened = [row * (shares if row.shape[0] > 1 else tf.reduce_min(shares)) for row in rows]
    return [tf.reshape(row, g.shape) for row, g in zip(shortened, gradients, strict=True)]


# --------------------------------------------------------------------------------------------------
# The tutorials end here. What follows makes the default recipe accurate: see docs/method.md.
# --------------------------------------------------------------------------------------------------


class InputLayer(tf.Module):
    """What the first layer gets. With no gates, curves or neighbours, just the columns."""

    def __init__(
        self,
        sample: np.ndarray,  # some training rows, for each column's quantiles
        members: int,
        rng: np.random.Generator,
        bins: int = 0,
        curve_size: float = 1.0,
        gates: np.ndarray | None = None,  # [members, features]: first values of a learned volume
    ) -> None:
        super().__init__(name="input")
        self.members = members
        self.gates = None if gates is None else variable(gates[:, :, None], "input/gates")
        self.numbers = np.flatnonzero([len(np.unique(column)) > 2 for column in sample.T])
        if len(self.numbers) > Curves.MOST_NUMBERS:  # They go to the most promising.
            promise = np.zeros(sample.shape[1]) if gates is None else gates.min(axis=0)
            best = np.argsort(-promise[self.numbers], kind="stable")[: Curves.MOST_NUMBERS]
            self.numbers = self.numbers[np.sort(best)]
        self.curves = None
        if bins and len(self.numbers):
            self.curves = Curves(sample[:, self.numbers], members, bins, curve_size, rng)
        self.decaying = [self.curves.weights] if self.curves else []
        # Times the gates, this picks out the numbers'. tf.gather's gradient is slow to trace.
        self.picker = np.float32(self.numbers[:, None] == np.arange(sample.shape[1]))

    def __call__(self, x: Tensor, own: Tensor = None) -> Tensor:
        """x [rows, features] and own [rows, members or 1, features] -> [members, units, rows]

        `own` is what is made of targets: what the neighbours say, and large categories' means.
        """
        x = tf.transpose(x)
        for_each = tf.ones((self.members, 1, 1))
        parts = [(for_each if self.gates is None else self.gates) * x]
        if self.curves:
            volumes = 1.0 if self.gates is None else tf.expand_dims(self.picker @ self.gates, -1)
            curves = self.curves(tf.gather(x, self.numbers), volumes)
            width = len(self.numbers) * self.curves.count
            parts.append(tf.reshape(curves, (self.members, width, -1)))
        if own is not None:
            parts.append(for_each * tf.transpose(own, (1, 2, 0)))
        return tf.concat(parts, axis=1)


class Curves(tf.Module):
    """Gives each number a few learned piecewise-linear curves, with a joint at each quantile.

    A dense layer is slow to learn a sharp bend in one column. With these it is easy.
    """

    PACE = 0.3  # The weights count for this much, which slows their learning.
    TOP = 6  # of a ramp, since relu6 is the quickest way to clip
    LEAST_ROWS = 3  # for a value to get a joint of its own
    MOST_EACH, MOST_IN_ALL, MOST_NUMBERS = 4, 256, 128

    def __init__(
        self, sample: np.ndarray, members: int, bins: int, size: float, rng: np.random.Generator
    ) -> None:
        super().__init__(name="curves")
        numbers = sample.shape[1]
        self.starts, self.slopes = np.zeros((2, numbers, bins, 1), dtype=np.float32)
        for j, column in enumerate(sample.T):
            values, counts = np.unique(column, return_counts=True)
            edges = np.union1d(values[[0, -1]], values[counts >= self.LEAST_ROWS])
            if len(values) > bins + 1:
                edges = bin_edges(column, bins)
            self.starts[j, : len(edges) - 1, 0] = edges[:-1]
            self.slopes[j, : len(edges) - 1, 0] = self.TOP / np.diff(edges)
        self.means = tf.reduce_mean(self.ramps(sample[:1000].T), axis=2, keepdims=True).numpy()
        self.count = int(np.clip(self.MOST_IN_ALL // numbers, 1, self.MOST_EACH))
        first = rng.normal(0, size / self.PACE / bins**0.5, (numbers, members, self.count, bins))
        self.weights = variable(first.swapaxes(0, 1), "curves/weights")  # members first, as ever

    def ramps(self, x: Tensor) -> Tensor:
        """[numbers, rows] -> [numbers, bins, rows]: 0 before a bin, rising across it, then TOP."""
        return tf.nn.relu6((tf.expand_dims(x, 1) - self.starts) * self.slopes)

    def __call__(self, x: Tensor, volumes: Tensor = 1.0) -> Tensor:
        """[numbers, rows] -> [members, numbers, curves, rows]"""
        members, numbers, count, bins = self.weights.shape
        with tf.name_scope(self.name):
            weights = self.PACE / self.TOP * volumes * self.weights
            weights = tf.reshape(tf.transpose(weights, (1, 0, 2, 3)), (numbers, -1, bins))
            curves = weights @ self.ramps(x) - weights @ self.means
            return tf.transpose(tf.reshape(curves, (numbers, members, count, -1)), (1, 0, 2, 3))


class Muon:
    """Adam, except that a hidden layer's step is made equally long in every direction.

    The method is Keller Jordan's. Keras's version takes single matrices, not stacks of members.
    """

    MOMENTUM = 0.9

    def __init__(self, learning_rate: Tensor) -> None:
        self.learning_rate = learning_rate
        self.adam = Adam(learning_rate, beta_2=0.99)

    def build(self, weights: list[Tensor], hidden: list[Tensor]) -> None:
        self.means = {weight.ref(): tf.Variable(tf.zeros_like(weight)) for weight in hidden}
        self.others = [i for i, weight in enumerate(weights) if weight.ref() not in self.means]
        self.adam.build([weights[i] for i in self.others])

    def apply(self, gradients: list[Tensor], weights: list[Tensor]) -> None:
        self.adam.apply([gradients[i] for i in self.others], [weights[i] for i in self.others])
        for gradient, weight in zip(gradients, weights, strict=True):
            if (mean := self.means.get(weight.ref())) is not None:
                recent = mean.assign(self.MOMENTUM * mean + gradient)
                direction = orthogonalize(self.MOMENTUM * recent + gradient)
                size = 0.2 * max(weight.shape[1:]) ** 0.5  # about as long as Adam's step
                weight.assign_sub(self.learning_rate * size * direction)


# Each (a, b, c) takes a singular value s to a·s + b·s³ + c·s⁵. One after another, they take any
# from 0.012 to 1 to within a quarter of 1.
POLYNOMIALS = (7.8659, -21.9975, 15.6024), (3.5365, -2.6238, 0.5172), (2.5415, -1.8632, 0.4335)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push each matrix's singular values towards 1, by Newton-Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:  # The smaller square is less work.
        return matrices @ inverse_root(tf.matmul(matrices, matrices, transpose_a=True))
    return inverse_root(tf.matmul(matrices, matrices, transpose_b=True)) @ matrices


@tf.function(input_signature=[tf.TensorSpec([None] * 3)], autograph=False)  # traced only once
def inverse_root(square: Tensor) -> Tensor:
    """Roughly. Working on M·Mᵀ spares the iterations all of a wide layer's columns."""
    one = tf.eye(tf.shape(square)[1])
    shrink = tf.math.rsqrt(tf.reduce_sum(square * one, (1, 2), keepdims=True) + 1e-24)
    square *= shrink**2
    root = None
    for a, b, c in POLYNOMIALS:
        factor = a * one + b * square + c * (square @ square)
        root = factor if root is None else factor @ root
        square = factor @ square @ factor  # TensorFlow skips the last, which nothing needs.
    return shrink * root


OPTIMIZERS["muon"] = Muon

# The settings that name a part, with the parts that there are
MENUS = dict(
    activation=ACTIVATIONS,
    initializer=INITIALIZERS,
    loss=LOSSES,
    optimizer=OPTIMIZERS,
    schedule=SCHEDULES,
)
