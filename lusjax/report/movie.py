"""A wave over the anatomy that it crosses, as a video."""

from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageDraw

from lusjax.io.overwrite import sealed_path
from lusjax.simulation.film import Film

_RANGE_DB = 50
_COMPRESSION, _RAREFACTION = np.array([[255, 70, 40], [40, 130, 255]], np.float32)
_IMPEDANCES, _GREYS = (1.3e6, 1.9e6, 5.5e6), (30, 110, 200)  # from fat through skin to bone
_AIR_GREY = 235
_SCALE_BAR_M = 5e-3


def write_movie(film: Film, path: Path) -> None:
    """Write an MP4: compression in red and rarefaction in blue, over tissue in grey and air in white."""
    import av

    impedance = np.asarray(film.medium.density_kg_m3) * np.asarray(film.medium.speed_m_s)
    anatomy = np.where(
        np.asarray(film.medium.air) > 0.5, _AIR_GREY, np.interp(impedance, _IMPEDANCES, _GREYS)
    )
    peak_pa = max(film.pressure_pa.max(), -film.pressure_pa.min())
    with sealed_path(path) as partial, av.open(str(partial), "w", format="mp4") as container:
        video = container.add_stream("h264", rate=25, options={"preset": "veryfast"})
        video.height, video.width = height, width = [size // 2 * 2 for size in anatomy.shape]
        video.pix_fmt = "yuv420p"
        for pressure_pa, time_s in zip(film.pressure_pa, film.time_s, strict=True):
            picture = Image.fromarray(_colours(pressure_pa / peak_pa, anatomy)[:height, :width])
            _annotate(picture, time_s, film.pixel_m)
            container.mux(video.encode(av.VideoFrame.from_image(picture)))
        container.mux(video.encode())


def _colours(
    pressure: Float[np.ndarray, "z x"], anatomy: Float[np.ndarray, "z x"]
) -> UInt8[np.ndarray, "z x 3"]:
    floor = 10 ** (-_RANGE_DB / 20)
    opacity = (np.arcsinh(np.abs(pressure) / floor) / np.float32(np.arcsinh(1 / floor)))[..., None]
    wave = np.where(pressure[..., None] > 0, _COMPRESSION, _RAREFACTION)
    return (opacity * wave + (1 - opacity) * anatomy[..., None].astype(np.float32)).astype(np.uint8)


def _annotate(picture: Image.Image, time_s: float, pixel_m: float) -> None:
    draw, bar = ImageDraw.Draw(picture), round(_SCALE_BAR_M / pixel_m)
    draw.text((8, 14), f"{1e6 * max(time_s, 0):.1f} us", fill="white", stroke_width=1, stroke_fill="black")
    draw.line([(8, 32), (8 + bar, 32)], fill="white", width=2)
    draw.text((8, 35), f"{1e3 * _SCALE_BAR_M:g} mm", fill="white", stroke_width=1, stroke_fill="black")
