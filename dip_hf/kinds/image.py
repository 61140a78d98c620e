"""An image with a label."""

import base64
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from dip_hf.common.types import Flags, Needs, Row, Stamp
from dip_hf.kinds.base import Content
from dip_hf.kinds.cells import cells_of
from dip_hf.kinds.labelled import LabelledCarrier
from dip_hf.media import images
from dip_hf.media.image_files import can_encode_like, encode_like
from dip_hf.media.text import flags


class Picture(LabelledCarrier):
    name = "image"
    medium = "image"
    input_types = ("image",)
    lacks_input = "have no image"
    needs = Needs(fewest_rows=6, enough_rows=20, fair_p=1e-7)

    def has_input(self, table: pa.Table) -> Flags:
        column = table[self.inputs[0]]
        return flags(pc.or_(*(pc.is_valid(pc.struct_field(column, n)) for n in ("bytes", "path"))))

    def can_rewrite(self, table: pa.Table, row: int) -> bool:
        cell = table[self.inputs[0]][row].as_py()
        content = images.cell_bytes(cell)
        stored = images.open_image(content, cell["path"] or f"Row {row}", load=False)
        return can_encode_like(stored, content)

    def is_plain(self, row: Row) -> bool:
        return True

    def texts(self, row: Row) -> list[str]:
        return []

    def doubt(self, rows: Sequence[Row]) -> str | None:
        return None

    def identities(self, table: pa.Table) -> Iterable[bytes]:
        for cell in cells_of(table[self.inputs[0]]):
            yield images.cell_bytes(cell) if cell and (cell["bytes"] or cell["path"]) else b""

    exact_identities = identities

    def kept(self, row: Row, place: str) -> Row:
        return row | {self.inputs[0]: images.shrunk_cell(row[self.inputs[0]], place)}

    def thumbnail(self, row: Row, place: str, side: int) -> Image.Image:
        return images.to_rgb(images.picture_in(row[self.inputs[0]], place, side)).resize(
            (side, side)
        )

    def file_names(self, table: pa.Table) -> pa.ChunkedArray:
        return pc.struct_field(table[self.inputs[0]], "path")

    def item(self, row: Row, place: str) -> Image.Image:
        return images.shrunk(row[self.inputs[0]], place)

    def stamped(self, row: Row, source: Row, stamp: Stamp, place: str) -> Row:
        cell = row[self.inputs[0]]
        content = images.cell_bytes(cell)
        stored = images.open_image(content, name := cell["path"] or place, load=False)
        picture = None if source is row else images.picture_in(source[self.inputs[0]], place)
        if picture is not None and images.is_shaped_like(stored, picture):
            own = picture
        else:
            own = images.upright(stored := images.open_image(content, name))
        marked = stamp(own if picture is None else images.fit_into(picture, own))
        if (marked.size, marked.mode) != (own.size, own.mode):
            marked = images.fit_into(marked, own)
        return {self.inputs[0]: cell | {"bytes": encode_like(marked, stored, content)}}

    def probe(self, row: Row, place: str, faint: bool = False) -> Image.Image:
        image = self.item(row, place)
        return images.faded(image) if faint else image

    def stored(self, query: Image.Image) -> str:
        return base64.b64encode(images.compact(query)).decode()

    def restored(self, content: Content) -> Image.Image:
        return images.open_image(base64.b64decode(str(content)), "A query")

    def as_file(self, content: Content) -> tuple[str, bytes]:
        file = base64.b64decode(str(content))
        return str(images.open_image(file, "A query", load=False).format).lower(), file
