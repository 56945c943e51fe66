import jax
import jax.numpy as jnp
import numpy as np
from jax.test_util import check_grads

from lusjax.simulation.in_turn import in_turn


def wave(values, order, fixed):
    return {"wave": jnp.sin(values["a"][order] * values["b"]) * fixed, "order": order + 1}


def total(call, a, b, order):
    return (call(wave, {"a": a, "b": b}, order, np.float32(2))["wave"] ** 2).sum()


def test_it_changes_no_value_or_derivative_and_a_batch_becomes_a_loop():
    a, b = np.random.default_rng(0).random((2, 4, 3), np.float32)
    orders = np.array([[2, 0, 1]] * 4)

    def mean(call):
        return jax.jit(lambda a, b: jax.vmap(lambda a, order: total(call, a, b, order))(a, orders).mean())

    turned, plain = mean(in_turn), mean(lambda function, *given: function(*given))
    for argument in (0, 1):
        np.testing.assert_allclose(*(jax.grad(f, argument)(a, b[0]) for f in (turned, plain)), rtol=1e-5)
    check_grads(turned, (a, b[0]), order=2, modes=["rev"], atol=2e-2, rtol=2e-2)
    assert [str(jax.make_jaxpr(jax.grad(f))(a, b[0])).count("scan") for f in (turned, plain)] == [2, 0]
