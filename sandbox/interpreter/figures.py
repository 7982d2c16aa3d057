"""Draws matplotlib's figures, and keeps each new picture as a file in the working folder too."""

import io
import itertools
import os
import sys
import weakref
from typing import Any, Iterator, MutableMapping, Tuple

FOLDER = os.getcwd()


def save(image: bytes) -> None:
    paths = (f"{FOLDER}/figure-{number}.png" for number in itertools.count(1))
    with open(next(path for path in paths if not os.path.lexists(path)), "wb") as file:
        file.write(image)


class Figures:
    def __init__(self) -> None:
        # The hash of each one's last picture, for as long as a variable holds the figure.
        self.drawn: MutableMapping[Any, int] = weakref.WeakKeyDictionary()

    @staticmethod
    def is_figure(value: object) -> bool:
        return issubclass(type(value), getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))

    def draw(self, figure: Any) -> bytes:
        file = io.BytesIO()
        try:
            figure.savefig(file, format="png", bbox_inches="tight")
        finally:
            figure.stale = False
        image, earlier = file.getvalue(), self.drawn.get(figure)
        self.drawn[figure] = hash(image)
        if hash(image) != earlier:
            save(image)
        return image

    def draw_changed(self) -> Iterator[Tuple[Any, bytes]]:
        """The open ones, which it closes, and those that have been changed since they were."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        opened = list(map(pyplot.figure, pyplot.get_fignums())) if pyplot else []
        if pyplot and opened:
            pyplot.close("all")
        for figure in opened + [each for each in self.drawn if each not in opened]:
            # Only its background, as after savefig() or gcf() with none open.
            if len(figure.get_children()) == 1:
                continue
            earlier = self.drawn.get(figure)
            if (earlier is None or figure.stale) and hash(image := self.draw(figure)) != earlier:
                yield figure, image
