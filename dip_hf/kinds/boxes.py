"""A picture with a box and a class for each object in it."""

from dip_hf.common.types import Cell, Row
from dip_hf.kinds.columns import Columns
from dip_hf.kinds.scored import ScoredFile
from dip_hf.tasks.requests import Input, ScoreBoxes, ScoreRow

_BOX_NAMES = ("bbox", "boxes", "box")
_CLASS_NAMES = ("category", "categories", "category_id", "label", "labels")


class Boxes(ScoredFile):
    name = "boxes"
    title = "pictures with boxes"

    @classmethod
    def roles(cls, columns: Columns) -> tuple[str, ...] | None:
        objects = columns.named(columns.names, "objects", "annotations")
        fits = len(columns.pictures) == 1 and any(map(_objects, columns.first(objects)))
        return (*columns.pictures, objects) if objects and fits else None

    def passage(self, row: Row) -> tuple[Input, str]:
        return "", " ".join(str(label) for _, label in _objects(row[self.inputs[1]]))

    def loss_request(self, row: Row) -> ScoreRow:
        picture, objects = self.cells(row)
        return ScoreBoxes(row, picture, *zip(*_objects(objects), strict=True))


def _objects(cell: Cell) -> list[tuple[Cell, Cell]]:
    """Each box with its class. They come as a record of lists, or as a list of records."""

    def part(names: tuple[str, ...]) -> list[Cell]:
        if isinstance(cell, dict):
            return next((cell[name] for name in names if isinstance(cell.get(name), list)), [])
        records = [each for each in cell if isinstance(each, dict)]
        return [next((each[name] for name in names if name in each), None) for each in records]

    if not isinstance(cell, dict | list):
        return []
    pairs = zip(part(_BOX_NAMES), part(_CLASS_NAMES), strict=False)
    return [(box, label) for box, label in pairs if _is_box(box) and label is not None]


def _is_box(box: Cell) -> bool:
    return isinstance(box, list) and [isinstance(n, int | float) for n in box] == [True] * 4
