"""All the matplotlib code. It takes plain numbers and frames, and loads matplotlib on first use.

Other packages take `Axes` and `Figure` from here, for annotations only.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
