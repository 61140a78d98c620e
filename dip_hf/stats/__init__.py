"""The exact test. A new statistic is one file and an entry in `STATISTICS`."""

from dip_hf.stats.base import Statistic
from dip_hf.stats.steering import Steering

# Keys save these numbers, so none may change its meaning.
STATISTICS: dict[int, Statistic] = {1: Steering()}
