import pytest

from lusjax.training.own_code import own_code

SCRIPT = """
import flax.linen as nn
import numpy as np

WEIGHT, SHARES = 0.5, np.array([1.0, 2.0])

def penalty(x, *, power=2):
    return abs(x) ** power

class Block(nn.Module):
    def setup(self):
        self.dense = nn.Dense(4)

    def __call__(self, x):
        return self.dense(x)

class Scale:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return self.factor * x

scale = Scale(7)

def loss(variables, x):
    return sum(WEIGHT * share * penalty(scale(Block().apply(variables, x))) for share in SHARES)
"""


def identity(script):
    names = {"__name__": __name__}
    exec(script, names)
    return own_code(names["loss"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.5", "0.6"), ("2.0", "3.0"), ("abs(x)", "x"), ("power=2", "power=1"), ("(4)", "(8)"), ("(7)", "(8)")],
)
def test_an_edit_to_anything_that_a_loss_uses_changes_its_identity(old, new):
    assert identity(SCRIPT) == identity(SCRIPT) != identity(SCRIPT.replace(old, new))
