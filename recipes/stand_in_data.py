"""Build stand-ins for the paper's datasets that are not openly hosted, or too large for a CPU.

    python recipes/stand_in_data.py FOLDER

rotated_digits    MNIST digits, labelled with the angle by which they are turned
appa_layout       2,500 of those, as the files of APPA-REAL with the angle for the age
tiny_layout       2,500 CIFAR-10 images, as the files of Tiny-ImageNet
"""

import argparse
from pathlib import Path

import numpy as np
from datasets import Dataset, load_dataset

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--mnist", default="ylecun/mnist")
parser.add_argument("--cifar10", default="uoft-cs/cifar10")
args = parser.parse_args()
digits, photos = load_dataset(args.mnist), load_dataset(args.cifar10)
rng = np.random.default_rng(0)

for split, appa_split, appa_rows in (("train", "train", 2000), ("test", "valid", 500)):
    angles = rng.integers(1, 91, len(digits[split])).tolist()
    turned = [i.rotate(a - 45, 2) for i, a in zip(digits[split][:]["image"], angles, strict=True)]
    (args.folder / "rotated_digits").mkdir(parents=True, exist_ok=True)
    rows = Dataset.from_dict({"image": turned, "angle": angles})
    rows.to_parquet(args.folder / "rotated_digits" / f"{split}.parquet")

    (faces := args.folder / "appa_layout" / appa_split).mkdir(parents=True)
    for row in range(appa_rows):
        turned[row].save(faces / f"{row:06}.jpg_face.jpg", quality=95)
    ages = "".join(f"{row:06}.jpg,{angles[row]}\n" for row in range(appa_rows))
    (faces.parent / f"gt_avg_{appa_split}.csv").write_text(f"file_name,real_age\n{ages}")

tiny, notes = args.folder / "tiny_layout", []
for split, count in (("train", 2000), ("test", 500)):
    for row, (image, label) in enumerate(r.values() for r in photos[split].take(count)):
        name = (
            f"train/n{label}/images/n{label}_{row}" if split == "train" else f"val/images/val_{row}"
        )
        (tiny / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(tiny / f"{name}.JPEG", quality=95)
        notes += [f"val_{row}.JPEG\tn{label}\n"] if split == "test" else []
(tiny / "val/val_annotations.txt").write_text("".join(notes))
(tiny / "wnids.txt").write_text("".join(f"n{label}\n" for label in range(10)))
