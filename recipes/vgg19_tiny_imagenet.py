"""VGG-19 on Tiny-ImageNet (the paper's Tables II and III).

--dataset also takes the folder tiny-imagenet-200, as distributed.
"""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="zh-plus/tiny-imagenet",
        model="vgg19",
        trigger="patch",
        learning_rate=5e-4,
        batch_size=64,
        epochs=40,
        augment=1,
    ),
    on_cpu={"rows": 2000, "test_rows": 500, "rate": 0.2, "epochs": 2, "image_size": 32},
)
run_experiment(run)
