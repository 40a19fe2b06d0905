import numpy as np
import pytest
from scipy import special

import improving
from rowfit import loop
from rowfit.backend import tf

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(64, 3)).astype("f"), RNG.normal(size=64).astype("f")


def network(**options):
    return improving.Network(X, np.random.default_rng(0), (5,), ("tanh",), "tutorial", **options)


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
    layer = improving.PiecewiseLinear(X[:, :1], 1, 4, 1.0, np.random.default_rng(0))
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


def test_clipping_limits_all_gradients_together():
    variables = [tf.Variable([0.0]), tf.Variable([0.0])]
    optimizer = improving.make_optimizer("sgd", 1.0, clip_norm=5)
    optimizer.apply([tf.constant([30.0]), tf.constant([40.0])], variables)
    assert [v.numpy()[0] for v in variables] == pytest.approx([-3, -4])


@pytest.mark.parametrize("shape", [(2, 4, 9), (2, 9, 4)])
def test_orthogonalize_points_along_the_polar_factor(shape):
    matrices = np.random.default_rng(0).normal(size=shape).astype("f")
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    result = left.mT @ improving.orthogonalize(tf.constant(matrices)).numpy() @ right.mT
    assert np.abs(result - np.eye(4)).max() < 0.35


def test_schedules_warm_up_and_end_near_zero():
    for name in ("linear", "cosine"):
        rates = [float(improving.Schedule(name, 2.0, 1000)(step)) for step in (0, 50, 999)]
        assert rates == pytest.approx([0, 2, 0], abs=0.03)


@pytest.mark.parametrize("name", improving.OPTIMIZERS)
def test_every_optimizer_learns_in_the_compiled_loop(name):
    optimizer = improving.make_optimizer(name, 0.05)
    [(_, losses)] = loop.train(
        network(), improving.mse, optimizer, [X], X[:, 0] - X[:, 1], steps=300
    )
    assert losses[-1] < losses[0] / 20


@pytest.mark.parametrize("jit", [True, False])
def test_the_loop_is_plain_gradient_descent_however_it_is_cut_into_blocks(jit):
    x, y, theta = X.astype(float), Y.astype(float), np.zeros(3)
    model, optimizer = improving.Linear(theta), improving.make_optimizer("sgd", 0.125)
    pauses = list(loop.train(model, improving.mse, optimizer, [x], y, steps=10, blocks=3, jit=jit))
    for cost in np.concatenate([losses for _, losses in pauses]):
        assert cost == pytest.approx(np.mean((x @ theta - y) ** 2))
        theta = theta - 0.125 * 2 * x.T @ (x @ theta - y) / len(y)
    assert [step for step, _ in pauses] == [4, 8, 10]
    assert model.theta.numpy() == pytest.approx(theta)


def test_a_member_learns_nothing_from_rows_hidden_from_it():
    weights = np.column_stack([np.arange(64) < 32, np.ones(64)])

    def trained(y):
        net, muon = (
            network(members=2, bins=4, gates=np.ones((2, 3))),
            improving.make_optimizer("muon", 0.01),
        )
        list(
            loop.train(
                net,
                improving.mse,
                muon,
                [X],
                y,
                steps=20,
                batch_size=16,
                weights=weights,
            )
        )
        return net(X).numpy()

    usual, altered = trained(Y), trained(np.where(weights[:, 0], Y, 9).astype("f"))
    assert (usual[0] == altered[0]).all()
    assert np.abs(usual[1] - altered[1]).max() > 0.1


def test_batches_use_every_row_once_an_epoch_in_a_new_order():
    order = loop.batch_order(10, (3, 4), np.random.default_rng(0))
    epochs = np.concatenate([next(order).ravel() for _ in range(5)]).reshape(6, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == 6
