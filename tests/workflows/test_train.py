from lusjax.io.weights import load_weights
from lusjax.workflows.train import MODELS, Model


def test_a_model_is_added_by_registering_it(run_cli, tmp_path, monkeypatch):
    parts = (f"tests.toy_training:{name}" for name in ("build", "Recipe", "plan_run", "load"))
    monkeypatch.setitem(MODELS, "toy", Model(*parts))
    (tmp_path / "toy.toml").write_text("training = {epochs = 1}")
    status, out, _ = run_cli("train", "--model=toy", "--out", tmp_path, "--config", tmp_path / "toy.toml")
    assert (status, load_weights(out.strip(), "toy").metadata["step"]) == (0, 4)
    status, _, errors = run_cli("train", "--model=toy", "--labels", "labels.csv")
    assert status == 2 and "--labels is for --model=" in errors
