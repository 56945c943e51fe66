"""The frames of a screen while it is being made, and the means to draw on them."""

from collections.abc import Callable
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lusjax.clip import Clip

_FONTS = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", "DejaVuSansMono.ttf", "DejaVuSerif.ttf")
_SYLLABLES = ("al", "bro", "cay", "dun", "fen", "gow", "il", "mar", "ow", "quin", "sto", "tav", "wex", "yor")
ALWAYS = slice(None)


class Film:
    """A scan in the middle of a black screen.

    Attributes:
        name: The pixels that identify the patient.
        left, top, width, height: The box of the scan's own picture.
        unit: The height of the screen's font, in pixels.
    """

    def __init__(self, scan: Clip, rng: np.random.Generator) -> None:
        count, self.height, self.width = scan.frames.shape
        times = scan.times_s
        self.rng, self.rate_hz = rng, 25.0 if times is None or count < 2 else (count - 1) / np.ptp(times)
        self.unit = round(max(11, self.height * rng.uniform(0.035, 0.06)))
        self.top = 2 * round(self.unit * rng.uniform(1, 2))
        self.left = 2 * round(self.width * rng.uniform(0.05, 0.15))
        self.frames = np.pad(scan.frames, ((0, 0), (self.top, self.top), (self.left, self.left)))
        self.name = np.zeros(self.frames.shape, bool)
        font = Path(matplotlib.get_data_path(), "fonts", "ttf", rng.choice(_FONTS))
        self._font = ImageFont.truetype(font, self.unit)
        family, first = ("".join(rng.choice(_SYLLABLES, syllables)) for syllables in (3, 2))
        self.patient = f"{family.upper()}, {first.title()}"
        self.number = f"{rng.integers(10**6, 10**7)}"
        self.born = f"{rng.integers(1930, 2010)}-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}"

    @property
    def scan(self) -> np.ndarray:
        """The scan's box in every frame, to read or to write."""
        return self.frames[:, self.top : self.top + self.height, self.left : self.left + self.width]

    def place(self, across: float, down: float) -> tuple[float, float]:
        """(x, y) of a point given in shares of the scan's box."""
        return self.left + across * self.width, self.top + down * self.height

    def seconds(self, low: float, high: float) -> int:
        """A random duration, in frames."""
        return max(1, round(self.rng.uniform(low, high) * self.rate_hz))

    def grow(self, rows: int, columns: int) -> None:
        """Add black below and to the right."""
        more = ((0, 0), (0, rows + rows % 2), (0, columns + columns % 2))
        self.frames, self.name = np.pad(self.frames, more), np.pad(self.name, more)

    def repeat(self, index: int, count: int) -> slice:
        """Put `count` copies of a frame before it, and give their place."""
        order = np.sort(np.r_[: len(self.frames), [index] * count])
        self.frames, self.name = self.frames[order], self.name[order]
        return slice(index, index + count)

    def draw(self, pen: Callable[[ImageDraw.ImageDraw], object], level: float, when: slice) -> np.ndarray:
        """Paint at a grey level wherever `pen` draws white, and give those pixels' opacity."""
        sheet = Image.new("L", self.frames.shape[:0:-1])
        pen(ImageDraw.Draw(sheet))
        opacity = np.asarray(sheet) / 255
        under = self.frames[when, opacity > 0]
        self.frames[when, opacity > 0] = np.rint(under + (level - under) * opacity[opacity > 0])
        return opacity

    def fill(self, box: tuple[float, ...], level: float, when: slice = ALWAYS) -> None:
        """Cover (left, top, right, bottom), and any name under it."""
        left, top, right, bottom = (max(0, round(edge)) for edge in box)
        self.frames[when, top:bottom, left:right], self.name[when, top:bottom, left:right] = level, False

    def write(
        self, place: tuple[float, float], text: str, level: float, when: slice = ALWAYS, private: bool = True
    ) -> None:
        """Write text, which names the patient if it is `private`."""
        opacity = self.draw(lambda pen: pen.text(place, text, 255, self._font), float(level), when)
        self.name[when] |= private & (opacity > 0)
