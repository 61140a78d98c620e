"""Training code that the recipes share. It needs the `train` extra."""

from dip_hf.errors import require_extra

require_extra("train", "accelerate", "peft", "trl")
