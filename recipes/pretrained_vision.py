"""Fine-tune a pretrained ViT or ResNet on CIFAR-10."""

from dip_hf.lab.experiment import run_experiment
from dip_hf.training.run import Run, parse_run

run = parse_run(
    __doc__,
    Run(
        dataset="uoft-cs/cifar10",
        model="google/vit-base-patch16-224",
        learning_rate=5e-5,
        image_size=224,
    ),
    on_cpu={
        "model": "microsoft/resnet-18",
        "rows": 4000,
        "test_rows": 1000,
        "rate": 0.08,
        "image_size": 32,
        "learning_rate": 5e-4,
        "batch_size": 64,
    },
)
run_experiment(run)
