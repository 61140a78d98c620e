"""The exact test. A new statistic is one file and an entry in `STATISTICS`."""

from dip_hf.stats.base import Statistic
from dip_hf.stats.membership import Membership
from dip_hf.stats.steering import Steering

# Keys save these numbers, so none may change its meaning.
STEERING, MEMBERSHIP = 1, 2
STATISTICS: dict[int, Statistic] = {STEERING: Steering(), MEMBERSHIP: Membership()}
