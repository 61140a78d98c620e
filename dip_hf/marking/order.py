"""What one key is made for, besides the options."""

from dataclasses import dataclass
from typing import Any

from dip_hf.marking.options import Options


@dataclass(frozen=True)
class Order:
    secret: str
    part: int = 0
    awaits_nonce: bool = False
    for_buyers: bool = False

    def settings(self, options: Options) -> dict[str, Any]:
        """Those that all modes have."""
        return {
            "rate": options.rate,
            "alpha": options.alpha,
            "awaits_nonce": self.awaits_nonce,
            "id_column": options.id_column or "",
            "prompt_template": options.prompt_template or "",
            "parts": options.parts,
            "part": self.part,
        }
