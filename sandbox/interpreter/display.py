"""display(), and the forms of a value by the _repr_*_ conventions that IPython documents."""

import itertools
import sys
import types
from typing import Any, Collection, Optional

from .errors import describe
from .figures import Figures
from .outputs import Bundle, Outputs

TEXT, BINARY = (str,), (str, bytes)
METHODS = [
    ("_repr_html_", "text/html", TEXT),
    ("_repr_markdown_", "text/markdown", TEXT),
    ("_repr_latex_", "text/latex", TEXT),
    ("_repr_svg_", "image/svg+xml", TEXT),
    ("_repr_png_", "image/png", BINARY),
    ("_repr_jpeg_", "image/jpeg", BINARY),
    ("_repr_pdf_", "application/pdf", BINARY),
    ("_repr_json_", "application/json", (dict, list)),
    ("_repr_javascript_", "application/javascript", TEXT),
]
PLAIN = {bool, int, float, str, bytes, tuple, list, dict, set}
Kinds = Optional[Collection[str]]


def find_method(value: object, name: str) -> Any:
    """A class has those of its instances, and a mock or a proxy has whatever it is asked for."""
    try:
        if isinstance(value, type) or hasattr(value, "_ipython_canary_method_should_not_exist_"):
            return None
        method = getattr(value, name, None)
    except Exception:
        return None
    return method if callable(method) else None


def call_method(value: object, name: str, **options: object) -> Any:
    """Without the metadata that may come along. One that fails costs only its own form."""
    try:
        data = method(**options) if (method := find_method(value, name)) else None
    except NotImplementedError:
        return None
    except Exception as error:
        sys.stderr.write(describe(error)[2])
        return None
    return data[0] if isinstance(data, tuple) and len(data) == 2 else data


class Display:
    def __init__(self) -> None:
        self.outputs = Outputs()
        self.figures = Figures()
        self.names = (f"display-{number}" for number in itertools.count(1))

    def bundle_of(self, value: object, text: str) -> Bundle:
        bundle: Bundle = {"text/plain": text}
        if type(value) in PLAIN:
            return bundle
        if self.figures.is_figure(value):
            return {**bundle, "image/png": self.figures.draw(value)}
        if not self.outputs.is_rich:
            return bundle
        own = call_method(value, "_repr_mimebundle_", include=None, exclude=None)
        bundle.update(own if isinstance(own, dict) else {})
        for name, kind, allowed in METHODS:
            if kind not in bundle and isinstance(data := call_method(value, name), allowed):
                bundle[kind] = data
        return bundle

    def displays_itself(self, value: object) -> bool:
        if not find_method(value, "_ipython_display_"):
            return False
        call_method(value, "_ipython_display_")
        return True

    def show_result(self, value: object) -> str:
        """Returns its repr. It comes after the figures, as the last of the outputs."""
        text = repr(value)
        if self.outputs.is_rich and self.displays_itself(value):
            return text
        bundle = self.bundle_of(value, text)
        if self.outputs.is_rich:
            self.show_figures()
            self.outputs.add(bundle)
        return text

    def show_figures(self, *_args: object, **_options: object) -> None:
        if "matplotlib.figure" not in sys.modules:
            return
        for figure, image in self.figures.draw_changed():
            if self.outputs.is_rich:
                self.outputs.add({"text/plain": repr(figure), "image/png": image})

    def display(self, *values: Any, raw: bool = False, include: Kinds = None, exclude: Kinds = None,
                display_id: Any = None, update: bool = False, clear: bool = False,
                **_others: object) -> Any:
        """Shows each value among the cell's outputs. With `raw`, it maps MIME types to data."""
        name = next(self.names) if display_id is True else display_id
        if clear:
            self.clear_output(wait=True)
        for value in values:
            if not raw and self.displays_itself(value):
                continue
            bundle = value if raw else self.bundle_of(value, repr(value))
            chosen = {kind: data for kind, data in bundle.items()
                      if kind in (include or bundle) and kind not in (exclude or ())}
            if update:
                self.outputs.update(chosen, name)
            else:
                self.outputs.add(chosen, name)
        return self.handle_for(name) if name else None

    def handle_for(self, name: str) -> object:
        def show(value: object, **options: Any) -> None:
            self.display(value, display_id=name, **options)
        return types.SimpleNamespace(
            display_id=name, display=show,
            update=lambda value, **options: show(value, update=True, **options))

    def clear_output(self, wait: bool = False) -> None:
        """Drops what the cell has displayed so far."""
        self.outputs.clear(wait)

    def adapt_ipython(self, module: Any) -> None:
        """Outside a kernel, IPython's own would only print."""
        module.display, module.clear_output = self.display, self.clear_output

    def adapt_matplotlib(self, pyplot: Any) -> None:
        name = "runcage_figures"
        agg = __import__("matplotlib.backends.backend_agg", fromlist=["FigureCanvasAgg"])
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(FigureCanvas=agg.FigureCanvasAgg, show=self.show_figures)
        pyplot.switch_backend(f"module://{name}")

    def adapt_pil(self, module: Any) -> None:
        """Or Image.show() would look for a program that shows pictures."""
        def show(_viewer: object, image: object, **_options: object) -> bool:
            self.display(image)
            return True
        module.register(type("Shown", (module.Viewer,), {"show": show}), 0)

    def adapt_plotly(self, module: Any) -> None:
        """Outside a kernel, it would look for a browser."""
        def render(_renderer: object, figure: object) -> None:
            self.outputs.add({"text/plain": "<plotly figure>",
                              **module.PlotlyRenderer().to_mimebundle(figure)})
        module.renderers["runcage"] = type("Shown", (module.ExternalRenderer,),
                                           {"render": render})()
        module.renderers.default = "runcage"
