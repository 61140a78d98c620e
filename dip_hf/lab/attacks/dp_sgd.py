"""DP-SGD (Abadi et al., 2016), by Opacus."""

import warnings

import torch
from torch.utils.data import DataLoader, TensorDataset
lazy from opacus import PrivacyEngine
lazy from opacus.validators import ModuleValidator

from dip_hf.common.errors import DipError, require_extra
from dip_hf.common.hardware import device
from dip_hf.training.theft import Theft

NOISE = 1.0
CLIP = 1.0
BATCH = 512


def dp_sgd(theft: Theft) -> Theft:
    require_extra("lab", "opacus")

    learner, examples, run = theft.learner, theft.examples, theft.learner.run
    if run.model == "lstm":
        raise DipError("dp-sgd does not train the LSTM. Use the default model for text.")
    # Batch normalisation mixes rows, so Opacus replaces it.
    model = ModuleValidator.fix(learner.new_model(examples)).to(device()).train()
    encoded, labels = learner.encode(model, examples.inputs), torch.tensor(examples.labels)
    with warnings.catch_warnings(action="ignore"):
        private, optimizer, criterion, batches = PrivacyEngine().make_private(
            module=model,
            optimizer=torch.optim.Adam(model.parameters(), 2 * run.learning_rate),
            criterion=torch.nn.CrossEntropyLoss(),
            data_loader=DataLoader(TensorDataset(torch.arange(len(examples))), BATCH),
            noise_multiplier=NOISE,
            max_grad_norm=CLIP,
            grad_sample_mode="ghost",
        )
        steps = run.epochs * len(batches)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer.original_optimizer, 1, 0, steps)
        for rows in (rows for _ in range(run.epochs) for (rows,) in batches if len(rows)):
            logits = learner.logits(private, encoded[rows.numpy()])
            criterion(logits, labels[rows].to(device())).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    return theft.then(trained=private.to_standard_module())
