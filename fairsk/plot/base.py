"""What all displays share."""

from typing import Any, Self

from fairsk.report.drawing import new_figure


class Display:
    """Holds numbers, and draws them in `plot`."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default on a new figure. Kept as ``ax_``, with ``figure_``.

        Returns
        -------
        self
        """
        self.ax_ = new_figure(7, self._height()).subplots() if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self

    def _height(self) -> float:
        return 4.0

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError
