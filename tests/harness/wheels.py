"""A package that pip can install without an index."""

import zipfile


def make_wheel(folder, name, files):
    """Version 1 of `name`, with `files` leading from a path to its text. Returns its path."""
    path = folder / f"{name}-1-py3-none-any.whl"
    about = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
             "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
             "RECORD": ""}
    with zipfile.ZipFile(path, "w") as wheel:
        for inner, text in files.items():
            wheel.writestr(inner, text)
        for inner, text in about.items():
            wheel.writestr(f"{name}-1.dist-info/{inner}", text)
    return path
