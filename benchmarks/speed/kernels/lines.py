"""Radon, CPSNet and the clip pipeline."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

from benchmarks.speed.kernels.case import Case, Peer
from lusjax import Detector, open_clip
from lusjax.allocator import keep_freed_memory
from lusjax.blines.cpsnet import CPSNet, CPSNetSettings, Denoiser
from lusjax.blines.cues import lung
from lusjax.blines.rnr import RNRLoss
from lusjax.physics.radon import mean_along_lines, radon
from lusjax.simulation.phantom import PhantomSettings, make_phantom
from lusjax.training.arithmetic import xla_macs
from lusjax.workflows.networks import load_cpsnet

FRAME, OFFSETS, ANGLES_DEG = (480, 600), 769, np.arange(-110, 70, 0.5)  # the paper's
LAYERS = 2  # against PyTorch; both take time in proportion to the layers
_LAYOUTS = {"PyTorch": False, "PyTorch, channels last": True}


def _steps(shape: tuple[int, ...], angles_deg: np.ndarray) -> float:
    """The mean number of rows or columns that a line is walked through. Each step has two taps."""
    return np.where(np.abs(np.tan(np.radians(angles_deg))) <= 1, *shape[-2:]).mean()


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32)


def _paper_network(layers: int) -> tuple[CPSNet, dict]:
    network = CPSNet(CPSNetSettings(32, 64, layers=layers, contrast_gain=1.0, padding="zeros"))
    random, shapes = np.random.default_rng(0), jax.eval_shape(network.initial_variables)
    variables = jax.tree.map(lambda x: random.normal(0, 0.05, x.shape).astype(x.dtype), shapes)
    return network, jax.device_put(variables)


def radon_frames(count: int) -> Case:
    frames, steps = jnp.asarray(_random(count, *FRAME)), _steps(FRAME, ANGLES_DEG)

    def astra() -> Peer:
        from benchmarks.speed.peers.with_astra import projector

        return Peer(projector(np.array(frames[0]), ANGLES_DEG, OFFSETS))

    return Case(
        lambda: radon(frames, ANGLES_DEG),
        count,
        "frame",
        lambda: 2 * count * OFFSETS * len(ANGLES_DEG) * steps,
        lambda: xla_macs(radon, frames, ANGLES_DEG, while_trips=steps / 4),
        frames.nbytes + 4 * count * OFFSETS * len(ANGLES_DEG),
        {"ASTRA": astra},
    )


def cpsnet_inference() -> Case:
    denoiser, sinogram = Denoiser(*_paper_network(LAYERS)), _random(1, OFFSETS, len(ANGLES_DEG))

    def pytorch(channels_last: bool) -> Peer:
        from benchmarks.speed.peers.with_pytorch import inference

        return Peer(inference(denoiser.variables["params"], LAYERS, channels_last, sinogram))

    return Case(
        lambda: denoiser(sinogram),
        1,
        "sinogram",
        lambda: LAYERS * denoiser.network.settings.macs * sinogram.size,
        lambda: xla_macs(denoiser, sinogram),
        peers={name: partial(pytorch, layout) for name, layout in _LAYOUTS.items()},
    )


def cpsnet_training(shape: tuple[int, int, int]) -> Case:
    keep_freed_memory()  # as `lusjax train` does. It helps PyTorch too.
    (network, variables), adam, pair = _paper_network(LAYERS), optax.adam(1e-4), _random(2, *shape)
    state = jax.jit(adam.init)(variables)

    def step(unroll: bool, variables: dict, state: optax.OptState, pair: jax.Array) -> tuple:
        loss, gradients = jax.value_and_grad(
            lambda v: RNRLoss()(network.apply(v, pair[0], unroll=unroll), pair[1])
        )(variables)
        updates, state = adam.update(gradients, state)
        return loss, optax.apply_updates(variables, updates), state

    def pytorch(channels_last: bool) -> Peer:
        from benchmarks.speed.peers.with_pytorch import training

        return Peer(training(variables["params"], LAYERS, channels_last, pair))

    compiled = jax.jit(partial(step, True))
    return Case(
        lambda: jax.block_until_ready(compiled(variables, state, pair))[0],
        1,
        "step",
        lambda: 3 * LAYERS * network.settings.macs * pair[0].size,  # forward, and two gradients
        lambda: xla_macs(partial(step, False), variables, state, pair),
        peers={name: partial(pytorch, layout) for name, layout in _LAYOUTS.items()},
        repeats=3,
    )


def paper_frame() -> Case:
    denoiser, frame, steps = load_cpsnet("cpsnet_paper")[0], _random(*FRAME), _steps(FRAME, ANGLES_DEG)
    restore = jax.jit(lambda denoiser, frame: denoiser(mean_along_lines(frame, ANGLES_DEG)))
    return Case(
        lambda: restore(denoiser, frame),
        1,
        "frame",
        lambda: OFFSETS * len(ANGLES_DEG) * (10 * denoiser.network.settings.macs + 2 * steps),
        lambda: xla_macs(restore, denoiser, frame, while_trips=steps / 4),
        repeats=1,
    )


def clip_pipeline(frames: int = 150) -> Case:
    """The counts are of the lung's transform and CPSNet, which are most of its arithmetic."""
    from tests.clip_files import video

    clip = make_phantom(0, PhantomSettings(shape=(350, 350), frames=frames)).clip
    folder, detector = tempfile.TemporaryDirectory(), Detector()
    Path(folder.name, "clip.mp4").write_bytes(video(clip.frames, "mp4", "h264", crf="18"))
    denoiser, layers = load_cpsnet()[0], detector.settings.layers

    def total(count: Callable[[tuple[int, ...], np.ndarray, int], float]) -> float:
        """The sum of `count` over the lung's layers in every frame."""
        beams = detector.settings.grid[1]
        return frames * lung.LAYERS * count((lung.LAYER_ROWS // 2, beams), np.array(lung.ANGLES_DEG), beams)

    def by_formula(patch: tuple[int, ...], angles_deg: np.ndarray, offsets: int) -> float:
        return (
            offsets
            * len(angles_deg)
            * (layers * denoiser.network.settings.macs + 2 * _steps(patch, angles_deg))
        )

    def by_xla(patch: tuple[int, ...], angles_deg: np.ndarray, offsets: int) -> float:
        return xla_macs(
            lambda x: denoiser(mean_along_lines(x, angles_deg, offsets), layers),
            jnp.zeros(patch),
            while_trips=_steps(patch, angles_deg) / 4,
        )

    def skimage() -> Peer:
        from skimage.transform import radon

        frame = clip.frames[0].astype(np.float32)
        return Peer(partial(radon, frame, ANGLES_DEG, circle=False), comparable=False, repeats=2)

    return Case(
        lambda: detector(open_clip(Path(folder.name, "clip.mp4"))),
        frames,
        "frame",
        partial(total, by_formula),
        partial(total, by_xla),
        peers={"scikit-image's radon alone": skimage},
    )
