"""What the data still imply when the noise may depend on the prediction.

Only the noise's rates are trusted, not which rows it struck, and rows of unknown group may
belong to any group. Sampling error is left out. The modules take plain arrays, in this order:

- `flows`: known rates say how much of each recorded (label, group) cell is from each true one.
- `weights`: that limits a true group's weight in any set of (label, prediction) cells.
- `rates`: limits on the weights of hits and misses limit each group's rate.
- `ranges`: where the noise's rates are only limited, one program does those three steps.
- `comparisons`: limits on the groups' rates limit a difference, a ratio or a minimum.
- `selections`: rates that compete for the same selected rows have tighter limits together.

Only `adapter` knows about tallies, metrics and noise models.
"""

from fairsk.metrics.bounds.adapter import Bounds

__all__ = ["Bounds"]
