"""Boxes round B-lines, from COCO JSON and YOLO text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel, FiniteFloat

from lusjax.errors import LusjaxError
from lusjax.evaluation.labels.label import Label, b_line_categories, read_bytes, read_json, validated
from lusjax.lines import Point

_CLASS_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_NOT_YOLO_LABELS = re.compile(r"classes|train|val|valid|test|readme.*|licen[cs]e|\..*", re.I)


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int = 0
    height: int = 0


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Category(BaseModel):
    id: int | str
    name: str


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, categories: Sequence[str] = ()) -> list[Label]:
    """One label for each image. An image without boxes shows no B-line."""
    coco = validated(_Coco, read_json(path), path)
    names = {category.id: category.name for category in coco.categories}
    chosen = b_line_categories(set(names.values()), categories, path.name)
    spans: dict[int | str, list[tuple[Point, Point]]] = {image.id: [] for image in coco.images}
    if len(spans) < len(coco.images):
        raise LusjaxError(f"{path.name}: two images have the same id")
    for number, box in enumerate(coco.annotations):
        if box.image_id not in spans or box.category_id not in names:
            raise LusjaxError(
                f"{path.name}: annotations.{number} names an image or category that is not listed"
            )
        left, top, width, height = box.bbox
        if names[box.category_id] in chosen:
            x, y = left - 0.5, top + height / 2 - 0.5  # COCO counts from the picture's corner.
            spans[box.image_id].append(((x, y), (x + width, y)))
    return [
        Label(
            image.file_name,
            f"{path.name}, image {image.id}",
            spans=tuple(spans[image.id]),
            shape=(image.height, image.width) if image.height and image.width else None,
        )
        for image in coco.images
    ]


def is_yolo_label(path: Path) -> bool:
    """Whether a file is named as YOLO's labels are, and not as the lists that lie beside them."""
    return path.suffix.lower() == ".txt" and not _NOT_YOLO_LABELS.fullmatch(path.stem)


def read_yolo(files: Sequence[Path], folder: Path, categories: Sequence[str] = ()) -> list[Label]:
    """One label for each of the `files` below `folder`. An outline is read as the box round it."""
    boxes = {path: list(_yolo_boxes(path)) for path in files}
    used = {number for found in boxes.values() for number, _ in found}
    names = {number: str(number) for number in used} | (stated := _class_names(files[0].parent))
    chosen = set(names.values())
    if stated or categories or len(used) > 1:
        chosen = b_line_categories(chosen, categories, folder.name)
    labels, stems = [], Counter(path.stem for path in files)
    for path, found in boxes.items():
        below = path.relative_to(folder)
        twin = "/".join("images" if part == "labels" else part for part in below.with_suffix("").parts)
        name = twin if stems[path.stem] > 1 else path.stem
        spans = tuple(span for number, span in found if names[number] in chosen)
        labels.append(Label(name, below.as_posix(), spans=spans, unit="fraction"))
    return labels


def _yolo_boxes(path: Path) -> Iterator[tuple[int, tuple[Point, Point]]]:
    for line, text in enumerate(_text(path).splitlines(), 1):
        if not text.strip():
            continue
        try:
            number, *values = map(float, text.split())
        except ValueError:
            number, values = 0.0, []
        outline = len(values) >= 6 and len(values) % 2 == 0
        if not (outline or len(values) in (4, 5)) or not number.is_integer():
            raise LusjaxError(f"{path.name}, line {line}: expected 'class x y width height'")
        if not all(-0.01 <= value <= 1.01 for value in values):
            raise LusjaxError(
                f"{path.name}, line {line}: YOLO's values are fractions of the picture, from 0 to 1"
            )
        x, y, width = values[:3]
        if outline:
            corners = np.reshape(values, (-1, 2))
            (x, y), width = (corners.min(axis=0) + corners.max(axis=0)) / 2, np.ptp(corners[:, 0])
        yield int(number), ((x - width / 2, y), (x + width / 2, y))


def _class_names(folder: Path) -> dict[int, str]:
    """The names that the data set gives its classes, in the labels' folder or one of the three above."""
    places = [folder, *folder.resolve().parents[:3]]
    path = next((place / name for place in places for name in _CLASS_FILES if (place / name).is_file()), None)
    if path is None:
        return {}
    try:
        names = yaml.safe_load(_text(path))["names"] if path.suffix == ".yaml" else _text(path).splitlines()
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in pairs if name.strip()}
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError):
        raise LusjaxError(f"{path.name}: expected the classes' names under 'names'") from None


def _text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", errors="replace")
