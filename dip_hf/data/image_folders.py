"""A folder of images."""

from functools import partial
from pathlib import Path

import pyarrow as pa
from datasets import Image
from tqdm.auto import tqdm

from dip_hf.common.errors import DipError
from dip_hf.data.cards import recounted
from dip_hf.data.edits import Changes, Edits
from dip_hf.data.files import FORMATS, Writer, file_part
from dip_hf.data.folders import IMAGE_SUFFIXES, Folder, by_split
from dip_hf.data.formats.reading import Reading
from dip_hf.data.formats.records import suffix_of
from dip_hf.data.parts import Excerpt
from dip_hf.data.source import HeldTable
from dip_hf.data.splits import HELD_OUT, TRAINING
from dip_hf.media import images


class ImageFolder(HeldTable):
    """Class folders, or images listed under `file_name` in a metadata file."""

    def __init__(self, folder: Folder, reading: Reading) -> None:
        self.folder, self.root, self.files = folder, folder.root, folder.files
        listings = [
            f for f in self.files if f.stem.lower() == "metadata" and suffix_of(f) in FORMATS
        ]
        self.listing: Path | None = None
        table = self._read_listing(by_split(listings)[0], reading) if listings else self._classes()
        paths = [self.root / picture for picture in self.pictures]
        for path in tqdm(paths, "Checking", unit="image", delay=2, leave=False):
            images.check_image(path.read_bytes(), str(path))
        cells = [{"bytes": None, "path": str(path)} for path in paths]
        super().__init__(table.add_column(0, "image", pa.array(cells, Image.pa_type)))

    def _classes(self) -> pa.Table:
        pictures = [file for file in self.files if file.suffix.lower() in IMAGE_SUFFIXES]
        # "train" is also a class of vehicle, so it is a split only above other folders.
        split = [f for f in pictures if len(f.parts) > 2 and f.parts[0].lower() in TRAINING]
        depth = 1 if split else 0
        pictures = [f for f in pictures if len(f.parts) <= 2 or f.parts[0].lower() not in HELD_OUT]
        self.pictures = [file for file in split or pictures if len(file.parts) > depth + 1]
        labels = [file.parts[depth] for file in self.pictures]
        if len(set(labels)) < 2 or {label.lower() for label in labels} <= {*TRAINING, *HELD_OUT}:
            raise DipError(
                f"The images in {self.root} have no labels. Put them in one folder for each class, "
                "or list them in metadata.csv with the columns file_name and label."
            )
        self.fixed_labels = True
        return pa.table({"label": labels})

    def _read_listing(self, listings: list[Path], reading: Reading) -> pa.Table:
        if len(listings) != 1:
            raise DipError(f"{self.root} needs exactly one metadata file for its training images.")
        self.listing = listing = listings[0]
        self.notes = file_part(self.root / listing, reading, held=True)
        table, place = self.notes.whole(), self.root / listing
        columns = [name for name in table.column_names if name.lower() == "file_name"]
        if not columns or "image" in table.column_names:
            raise DipError(f"{place} needs a column file_name, and none named image.")
        names = [str(name).strip().replace("\\", "/") for name in table[columns[0]].to_pylist()]
        self.pictures = [listing.parent / name for name in names]
        unlisted = set(self.files)
        for row, picture in enumerate(self.pictures, start=1):
            if picture not in unlisted:
                raise DipError(
                    f"{place}, row {row}: {names[row - 1]!r} is listed twice, or is not a file "
                    "in this folder."
                )
            unlisted.remove(picture)
        return table

    def write(self, edits: Edits, destination: Path) -> None:
        writers: dict[Path, Writer | None] = {
            self.pictures[row]: partial(Path.write_bytes, data=cells["image"]["bytes"])
            for row, cells in edits.cells.items()
            if "image" in cells
        }
        writers |= {self.pictures[row]: None for row in edits.withheld}
        counts = {Path(): (len(self.pictures), len(edits.withheld))}
        writers |= recounted(self.root, self.files, counts)
        if self.listing:
            notes = {
                r: {n: v for n, v in c.items() if n != "image"} for r, c in edits.cells.items()
            }
            writers[self.listing] = partial(
                self.notes.write, Changes(notes, edits.withheld), Excerpt.joined([])
            )
        self.folder.copy_with(writers, destination, self.run)
