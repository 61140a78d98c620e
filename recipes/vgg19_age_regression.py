"""VGG-19 age regression on APPA-REAL (the paper's section V-C).

--dataset is the folder appa-real-release, or any dataset of images and numbers.
"""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="appa-real-release",
        model="vgg19",
        trigger="patch",
        learning_rate=3e-4,
        epochs=30,
        image_size=224,
        augment=1,
    ),
    on_cpu={"rows": 2000, "test_rows": 500, "rate": 0.2, "epochs": 2, "image_size": 32},
)
run_experiment(run, task="regression")
