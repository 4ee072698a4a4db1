"""What all displays share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from fairsk.drawing.canvas import new_axes

if TYPE_CHECKING:
    from fairsk.drawing import Axes


class Display:
    """Holds numbers, and draws them in `plot`."""

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default on a new figure. Kept as ``ax_``, with ``figure_``.

        Returns
        -------
        self
        """
        self.ax_ = new_axes(self._height())[0] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self

    def _height(self) -> float:
        return 4.0

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError
