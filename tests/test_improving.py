from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import improving
from rowfit.support import host
from rowfit.support.backend import keras, tf
from rowfit.train import loop

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(64, 3)).astype("f"), RNG.normal(size=64).astype("f")


def network(members=1, **extras):
    rng = np.random.default_rng(0)
    net = improving.Network(improving.InputLayer(X, members, rng, **extras), [X])
    for units, activation in ((5, "tanh"), (1, "none")):
        first = improving.INITIALIZERS["tutorial"](rng, (members, units, net.width))
        net.add(improving.Dense(*first, activation, "dense"))
    return net


def descend(net, optimizer, rate, y, seen=1.0, weight_decay=0.0, *, steps, **options):
    """The costs of a plain loop. `y` and `seen` are [rows, members]."""
    weights = list(net.trainable_variables)
    optimizer = improving.Optimizer(
        optimizer, improving.Schedule("constant", rate, [steps]), weight_decay, net, weights
    )

    def step(x, y, seen):
        with tf.GradientTape() as tape:
            cost = tf.reduce_sum(improving.mse(net(x), tf.transpose(y), tf.transpose(seen)))
        optimizer.apply(tape.gradient(cost, weights), weights)
        return cost

    [pause] = loop.repeat(
        step, (X, y, np.broadcast_to(seen, y.shape).astype("f")), [steps], **options
    )
    return pause.costs


def test_each_member_is_an_ordinary_dense_network():
    net = network(members=2)
    for member, output in enumerate(net(X).numpy()):
        (w1, b1), (w2, b2) = (
            (d.weights.numpy()[member], d.bias.numpy()[member]) for d in net.layers
        )
        assert output == pytest.approx((w2 @ np.tanh(w1 @ X.T + b1) + b2)[0], abs=1e-6)
        assert b1 == pytest.approx(0.1)
    squares = sum(np.sum(layer.weights.numpy() ** 2) for layer in net.layers)
    assert improving.l2_penalty(net, 0.001).numpy() == pytest.approx(0.001 * squares / 2)


def test_a_curve_is_a_linear_interpolation_between_quantiles():
    layer = improving.Curves(X[:, :1], 1, 4, 1.0, np.random.default_rng(0))
    knots, points = np.quantile(X[:, 0], np.linspace(0, 1, 5)), np.linspace(-4, 4, 50)
    at_knots, between = (layer(v[None].astype("f")).numpy()[0, 0, 0] for v in (knots, points))
    assert between == pytest.approx(np.interp(points, knots, at_knots), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mse", np.mean(Y**2)),
        ("rmse", np.sqrt(np.mean(Y**2))),
        ("mae", np.mean(np.abs(Y))),
        ("huber", np.mean(special.huber(0.4, Y))),
    ],
)
def test_losses(name, expected):
    loss = improving.LOSSES[name]
    assert loss(Y, 0 * Y).numpy() == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match="shape"):
        loss(Y[:, None], Y)
    exact = tf.Variable(Y)
    with tf.GradientTape() as tape:
        value = loss(exact, Y)
    assert (tape.gradient(value, exact).numpy() == 0).all()


@pytest.mark.parametrize("axis", [None, -1, ()])
def test_a_loss_of_two_arguments_leaves_rows_out_as_ours_do_however_it_averages(axis):
    own = improving.for_members(lambda guess, truth: tf.reduce_mean((guess - truth) ** 2, axis))
    prediction, target, seen = X.T, np.tile(Y, (3, 1)), (X.T > 0).astype("f")
    expected = np.mean(seen * (prediction - target) ** 2, axis=1)
    assert own(prediction, target, seen).numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("sgd", keras.optimizers.SGD),
        ("momentum", partial(keras.optimizers.SGD, momentum=0.9)),
        ("adam", partial(keras.optimizers.Adam, epsilon=1e-8)),
    ],
)
def test_the_optimizers_that_are_written_out_take_kerass_steps(name, theirs, monkeypatch):
    monkeypatch.setitem(improving.OPTIMIZERS, "theirs", theirs)
    ours, expected = (
        descend(network(), own, 0.05, Y[:, None], steps=30) for own in (name, "theirs")
    )
    assert ours == pytest.approx(expected, rel=1e-4)


def test_clipping_limits_each_members_gradients_together():
    weights, bias = (tf.constant([[[long]], [[long / 100]]]) for long in (30.0, 40.0))
    clipped = improving.clip([weights, bias], 5.0, members=2)
    assert np.squeeze(clipped) == pytest.approx(np.array([[3, 0.3], [4, 0.4]]))


@pytest.mark.parametrize("name", improving.OPTIMIZERS)
@pytest.mark.parametrize("decay", [0.0, 0.5])
def test_with_no_gradient_weights_shrink_by_the_decay_asked_for_and_biases_stay(name, decay):
    net = network()
    weights, bias = net.layers[0].weights.numpy(), net.layers[0].bias.numpy()
    descend(net, name, 0.1, Y[:, None], seen=0.0, weight_decay=decay, steps=10)
    assert net.layers[0].weights.numpy() == pytest.approx(weights * (1 - 0.1 * decay) ** 10, 1e-5)
    assert (net.layers[0].bias.numpy() == bias).all()


def test_dropout_silences_its_share_in_training_only_and_keeps_the_mean():
    layer, x = improving.Dropout(0.25, np.random.default_rng(0)), tf.ones((2, 50, 400))
    first, second = (layer(x, training=True).numpy() for _ in range(2))
    assert ((first == 0).mean(), first.mean()) == pytest.approx((0.25, 1), abs=0.01)
    assert (first != second).any() and (layer(x, training=False).numpy() == 1).all()


def test_a_keras_layer_works_on_the_units():
    h = RNG.normal(size=(2, 6, 9)).astype("f")
    for options in ({}, {"axis": 1}):
        layer = keras.layers.LayerNormalization(epsilon=1e-9, **options)
        got = improving.Network.through(layer, h, training=False).numpy()
        assert got == pytest.approx(stats.zscore(h, axis=1), abs=1e-4)


def test_compiling_stops_before_it_fills_the_memory(monkeypatch):
    monkeypatch.setattr(host, "_compiled", host.MOST_COMPILED - 1)
    compiled = []

    def step(x):
        compiled.append(tf.__internal__.get_enclosing_xla_context() is not None)
        return -x[0]

    for jit in (False, True, True):
        [pause] = loop.repeat(step, (np.float32([2]),), [1], jit=jit)
        assert pause.costs == [-2]
    assert compiled == [False, True, False]


@pytest.mark.parametrize("shape", [(2, 4, 9), (2, 9, 4)])
def test_orthogonalize_points_along_the_polar_factor(shape):
    matrices = np.random.default_rng(0).normal(size=shape).astype("f")
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    result = left.mT @ improving.orthogonalize(tf.constant(matrices)).numpy() @ right.mT
    assert np.abs(result - np.eye(4)).max() < 0.35


def test_schedules_warm_up_and_end_near_zero():
    for name in ("linear", "cosine"):
        rates = [
            float(improving.Schedule(name, 2.0, [1000, 4000])(step)) for step in (0, 50, 999, 1150)
        ]
        assert rates == pytest.approx([0, 2, 0, 2], abs=0.03)


@pytest.mark.parametrize("name", improving.OPTIMIZERS)
def test_every_optimizer_learns_in_the_compiled_loop(name):
    losses = descend(network(), name, 0.05, X[:, :1] - X[:, 1:2], steps=300, jit=True)
    assert losses[-1] < losses[0] / 20


def test_a_member_learns_nothing_from_rows_hidden_from_it():
    weights = np.column_stack([np.arange(64) < 32, np.ones(64)])

    def trained(y):
        net = network(members=2, bins=4, gates=np.ones((2, 3)))
        descend(net, "muon", 0.01, np.column_stack([y, y]), weights, steps=20, batch_size=16)
        return net(X).numpy()

    usual, altered = trained(Y), trained(np.where(weights[:, 0], Y, 9).astype("f"))
    assert (usual[0] == altered[0]).all()
    assert np.abs(usual[1] - altered[1]).max() > 0.1


def test_batches_use_every_row_once_an_epoch_in_a_new_order():
    order = loop.batch_order(10, (3, 4), np.random.default_rng(0))
    epochs = np.concatenate([next(order).ravel() for _ in range(5)]).reshape(6, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == 6
