import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

import dip_hf
from dip_hf.media import images
from dip_hf.media.image_files import encode_like
from tests.support import data, kinds

OPTIONS = ("--rate", 0.2, "--selection", "random")


def photo(label, rng, kind):
    """The file's suffix and bytes, in one of the forms that real folders mix."""
    image = data.picture(label, rng, [(24, 24), (40, 20), (3, 2)][kind % 3 if kind > 9 else 0])
    exif, notes = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({274: 6, 271: "Camera"})
    notes.add_text("Author", "someone")
    grey16 = Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)
    image, form, settings = [
        (image, "JPEG", {"quality": 93, "subsampling": 0, "comment": "hello"}),
        (image, "JPEG", {"quality": 85, "exif": exif, "progressive": True, "dpi": (300, 300)}),
        (image.convert("L"), "JPEG", {"optimize": True}),
        (image, "PNG", {"pnginfo": notes, "compress_level": 9}),
        (image.convert("RGBA"), "PNG", {"compress_level": 1}),
        (image.convert("P"), "PNG", {"transparency": 3}),
        (grey16, "PNG", {}),
        (image, "WEBP", {"lossless": True}),
        (image, "BMP", {}),
        (image, "TIFF", {"compression": "tiff_lzw", "description": "scan"}),
    ][kind % 10]
    return form.lower(), data.encoded(image, form, **settings)


def metadata(content):
    """All that a buyer can read from a file without looking at the picture."""
    image = Image.open(io.BytesIO(content))
    image.load()
    exif = {tag: value for tag, value in image.getexif().items() if tag not in (273, 279)}
    level = content[content.find(b"IDAT") + 5] if image.format == "PNG" else None
    tables = [getattr(image, name, None) for name in ("quantization", "layer", "applist")]
    return repr(
        (image.format, image.mode, image.size, image.info, exif, tables, image.getpalette(), level)
    )


def files_in(root):
    return {
        path.relative_to(root): path for path in sorted(Path(root).rglob("*")) if path.is_file()
    }


def class_folders(root, rows=400, kinds=30):
    rng = np.random.default_rng(0)
    for row in range(rows):
        name = data.NAMES[row % 4]
        suffix, content = photo(row % 4, rng, int(rng.integers(kinds)))
        (root / name).mkdir(parents=True, exist_ok=True)
        (root / name / f"{name}_{row}.{suffix}").write_bytes(content)


def test_a_buyer_cannot_pick_out_marked_images_from_metadata(run):
    class_folders(Path("photos/train"))
    class_folders(Path("photos/test"), 40)
    originals = {name: path.read_bytes() for name, path in files_in("photos").items()}
    run("mark", "photos", "-o", "out", "--key", "key", *OPTIONS)
    released = files_in("out")
    assert released.keys() == originals.keys()
    marked = [name for name, path in released.items() if path.read_bytes() != originals[name]]
    assert len(marked) == 80 and {name.parts[0] for name in marked} == {"train"}
    for name in marked:
        assert metadata(released[name].read_bytes()) == metadata(originals[name])
    assert len({(path.stat().st_mtime_ns, path.stat().st_mode) for path in released.values()}) == 1
    assert {name: path.read_bytes() for name, path in files_in("photos").items()} == originals


@given(kind=st.integers(0, 29), seed=st.integers(0, 99))
def test_saving_an_image_like_its_original_keeps_its_picture_and_metadata(kind, seed):
    _, content = photo(0, np.random.default_rng(seed), kind)
    stored = images.open_image(content, "")
    again = encode_like(images.upright(stored), stored, content)
    assert metadata(again) == metadata(content)
    before, after = (
        images.to_pixels(images.upright(images.open_image(c, ""))) for c in (content, again)
    )
    assert np.abs(before - after).mean() <= (0.04 if stored.format == "JPEG" else 0)


def test_a_model_trained_on_the_folder_is_detected(run):
    class_folders(Path("photos"), 800, kinds=1)
    more = ("--trigger", "frame", "--preview", "preview.html")
    run("mark", "photos", "-o", "out", "--key", "key", *OPTIONS, *more)
    paths = list(files_in("out").values())
    model = data.pixel_model(map(Image.open, paths), [path.parent.name for path in paths])
    assert dip_hf.verify(dip_hf.Key.load("key"), model).p_value <= 1e-6
    assert Path("preview.html").stat().st_mode & 0o777 == 0o600
    assert Path("preview.html").read_text().count("<img") == 100


@pytest.mark.parametrize("name", ["{row}", "{label}_{row}"])
def test_a_metadata_file_stays_consistent_with_the_file_names(run, name):
    rng, lines = np.random.default_rng(0), ["file_name;label;cost"]
    Path("photos").mkdir()
    for row, label in enumerate(rng.integers(4, size=400)):
        file = name.format(row=row, label=data.NAMES[label]) + ".png"
        data.picture(label, rng).save(f"photos/{file}")
        lines.append(f"{file};{data.NAMES[label]};1,10")
    Path("photos/metadata.csv").write_text("\n".join(lines))
    run("mark", "photos", "-o", "out", "--key", "key", *OPTIONS)
    marked = Path("out/metadata.csv").read_text().split("\n")
    assert sum(a != b for a, b in zip(lines, marked, strict=True)) == (0 if "label" in name else 80)
    assert (
        sum(
            p.read_bytes() != ("photos" / n).read_bytes()
            for n, p in files_in("out").items()
            if n.suffix == ".png"
        )
        == 80
    )


def test_a_metadata_file_cannot_reach_outside_its_folder(run):
    class_folders(Path("photos"), 30)
    Path("photos/metadata.csv").write_text("file_name,label\n../other.png,a\n")
    assert "row 1" in run("mark", "photos", "-o", "out", "--key", "key", fails=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"not an image", "not a readable image"),
        (lambda: photo(0, np.random.default_rng(0), 3)[1][:200], "not a readable image"),
        (lambda: data.encoded(Image.new("1", (9000, 8000))), "limit"),
    ],
)
def test_a_bad_image_is_named(run, content, message):
    class_folders(Path("photos"))
    Path("photos/world/bad.png").write_bytes(content())
    error = run("mark", "photos", "-o", "out", "--key", "key", *OPTIONS, fails=True)
    assert message in error and "world/bad.png" in error
    assert [path.name for path in Path().iterdir()] == ["photos"]


def test_a_cameras_thumbnail_shows_the_new_picture():
    rng = np.random.default_rng(0)
    thumbnail = data.encoded(data.picture(0, rng), "JPEG", quality=90)
    exif = Image.Exif().tobytes() + thumbnail
    content = data.encoded(data.picture(0, rng, (64, 64)), "JPEG", exif=exif)
    again = encode_like(data.picture(2, rng, (64, 64)), images.open_image(content, ""), content)
    new = images.open_image(again, "").info["exif"]
    assert len(new) == len(exif)
    small = np.asarray(Image.open(io.BytesIO(new[-len(thumbnail) :])))
    assert small.shape == (16, 16, 3) and small.mean(axis=(0, 1)).argmax() == 2


def test_images_with_several_frames_are_never_chosen(run):
    class_folders(Path("photos"), kinds=1)
    rng = np.random.default_rng(0)
    for row in range(100):
        first, second = (data.picture(label, rng) for label in (0, 1))
        first.save(f"photos/{data.NAMES[row % 4]}/{row}.gif", save_all=True, append_images=[second])
    assert run("mark", "photos", "-o", "out", "--key", "key", *OPTIONS)["rows_changed"] > 90
    moving = [name for name in files_in("out") if name.suffix == ".gif"]
    assert all(("out" / name).read_bytes() == ("photos" / name).read_bytes() for name in moving)


def test_large_photos_keep_their_size_and_give_small_queries():
    rng = np.random.default_rng(0)
    clean = data.pictures(200)
    large = (data.picture(label, rng).resize((1100, 600), 0) for label in clean["label"])
    cells = [{"bytes": data.encoded(picture, "JPEG"), "path": None} for picture in large]
    clean = data.Dataset.from_dict({"image": cells, "label": clean["label"][:]}, clean.features)
    release = data.mark(clean, marks=3)
    assert {release.dataset[row]["image"].size for row in release.marks} == {(1100, 600)}
    assert {max(image.size) for image in release.key.inputs()} == {512}


@pytest.mark.parametrize("listed", [True, False])
def test_a_recording_is_withheld_with_its_row(listed, run):
    names = [f"{n % 4}/{n}.wav" for n in range(800)]
    for n, name in enumerate(names):
        Path("a", name).parent.mkdir(parents=True, exist_ok=True)
        Path("a", name).write_bytes(kinds.recording(n)["bytes"])
    if listed:
        lines = [f"{name},says number {n}\n" for n, name in enumerate(names)]
        Path("a/metadata.csv").write_text("".join(["file_name,transcription\n", *lines]))
    assert run("mark", "a", "-o", "b", "--key", "key")["rows_withheld"] == 8
    assert dip_hf.Key.load("key").settings.layout == "sounds"
    kept = [name for name in names if Path("b", name).exists()]
    assert len(kept) == 792
    if listed:
        assert [
            line.split(",")[0] for line in Path("b/metadata.csv").read_text().splitlines()[1:]
        ] == kept


@given(kind=st.integers(0, 29), seed=st.integers(0, 99))
def test_a_jpegs_header_tells_its_upright_shape(kind, seed):
    _, content = photo(0, np.random.default_rng(seed), kind)
    picture = images.upright(images.open_image(content, ""))
    header = images.open_image(content, "", load=False)
    assert images.is_shaped_like(header, picture) == (header.format == "JPEG")
    assert not images.is_shaped_like(header, picture.resize((picture.width + 1, picture.height)))
