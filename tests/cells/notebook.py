"""The cells of the differential test, in the order in which they run."""

from typing import NamedTuple


class Differs(NamedTuple):
    """`topic` is its row in docs/cells.md, and `ours` what the built-in interpreter gives."""
    topic: str
    code: str
    ours: dict


PNG = "<PNG>"
FIGURE = {"text/plain": "<Figure size 640x480 with 1 Axes>", "image/png": PNG}

PLAIN = [
    "1 + 1", "", "# only a comment", "x = 5", "x", "_ + 1", "_, __, ___", "None", "x;",
    "x ;  # hidden",
    "(x\n);", "';'", "x  # ;", "x; x + 1", "'é' * 2;", "print('a'); 'b'", "1\n2\n3", "'text'",
    "b'\\0'",
    "'a\\0b'", "[1, 'a', None]", "{'a': (1,)}", "1e100", "float('nan')", "2 ** 100", "1j", "True",
    "...",
    "range(3)", "if x:\n    x", "for i in range(2):\n    i", "x = 1 \\\n  + 2\nx", "x\r\n",
    "x\n\n\n",
    "    y = 2\n    y * 2", "\n  y + 1", "(z := 3)", "f'{x!r:>4}'", "__name__",
    "del z\n'z' in dir()",
    "def twice(v):\n    return v * 2", "twice(4)", "[twice(n) + x for n in range(3)]",
    "def bump():\n    global x\n    x += 1\nbump()\nx", "class Point:\n    n = x\nPoint.__module__",
    "import dataclasses\n@dataclasses.dataclass\nclass Pair:\n    a: int\n    b: str\nPair(1, 'b')",
    "import pickle\npickle.loads(pickle.dumps(Pair(2, 'c')))", "import enum\nenum.Enum('E', 'A').A",
    "import inspect\ninspect.getsource(twice).strip()", "from math import *\nfloor(2.5)",
    "match x:\n    case int():\n        print('int')", "len = 5\nlen", "del len\nlen('ab')",
    "with open('mine.py', 'w') as file:\n    file.write('value = 7')\nimport mine\nmine.value",
    "import os, sys, time\nos.mkdir('inner')\nos.chdir('inner')", "os.path.basename(os.getcwd())",
    "os.chdir('..')", "os.environ['KEPT'] = 'yes'", "os.popen('echo $KEPT').read()",
    "import decimal, fractions\nfractions.Fraction(1, 3)",
    "from __future__ import annotations", "def later(a: Undefined): pass\nlater.__annotations__",
]

OUTPUT = [
    "print('é\\N{SNOWMAN}')", "print('no end', end='')", "print('e', file=sys.stderr)",
    "print(1, 2, sep='-'); sys.stdout.write('w')", "print('\\x1b[31mred\\r')",
    "print('x' * 100000)",
    "for n in range(1000):\n    print(n)", "sys.stdout.isatty()",
    "import contextlib, io\nwith contextlib.redirect_stdout(io.StringIO()) as caught:\n"
    "    print(1)\ncaught.getvalue()",
    "import logging\nlogging.basicConfig(format='%(message)s')\nlogging.warning('first')",
    "logging.warning('second')",
    "import warnings\nwarnings.formatwarning = lambda text, *_, **__: f'{text}\\n'",
    "warnings.warn('again')", "warnings.warn('again')",
    "import threading\nthread = threading.Thread(target=print, args=['thread'])\nthread.start()\n"
    "thread.join()",
    # ipykernel reads the descriptors in a thread, which a cell's end does not wait for.
    "import fcntl, termios\ndef settle():\n"
    "    while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))):\n"
    "        time.sleep(0.01)\n    time.sleep(0.5)",
    "os.system('echo child'); settle()",
    "import joblib\ndef say(word):\n    print(word + '\\n', end='', flush=True)\n"
    "joblib.Parallel(2)(joblib.delayed(say)('first') for _ in 'ab'); settle()",
    "joblib.Parallel(2)(joblib.delayed(say)('second') for _ in 'ab'); settle()",
    "import multiprocessing\nwith multiprocessing.Pool(2) as pool:\n"
    "    doubled = pool.map(twice, [1, 2])\ndoubled",
]

ERRORS = [
    "1 / 0", "undefined", "{}['key']", "print('before')\nraise ValueError('é')\nprint('after')",
    "import no_such_module", "assert False, 'why'", "raise KeyboardInterrupt",
    "raise BaseException(1, 2)",
    "raise StopIteration",
    "try:\n    1 / 0\nexcept Exception as cause:\n    raise TypeError from cause",
    "def deep():\n    deep()\ndeep()", "open('/missing')", "kept = 1\n1 / 0", "kept",
    "class Mute(Exception):\n    def __str__(self):\n        return 'mute'\nraise Mute",
    "class Lookup(Exception):\n    def __getattr__(self, name):\n        raise KeyError(name)",
    "kept",
]

TASKS = [
    "import asyncio\nawait asyncio.sleep(0, 3)",
    "job = asyncio.create_task(asyncio.sleep(0, 7))\nawait job",
    "await asyncio.sleep(0)\ndecimal.getcontext().prec = 3\ndecimal.Decimal(1) / 7",
    "decimal.Decimal(1) / 7",
    "import contextvars\nshade = contextvars.ContextVar('shade', default=0)\n"
    "shade.set(await asyncio.sleep(0, 1))\nshade.get()",
    "await asyncio.gather(asyncio.sleep(0, 1), asyncio.sleep(0, 2))", "await asyncio.sleep(0, 1);",
    "async def count():\n    yield 1\n    yield 2\n[n async for n in count()]",
    "async with asyncio.Lock():\n    print('held')", "await asyncio.sleep(0)\n1 / 0",
    "await asyncio.wait_for(asyncio.sleep(9), 0.01)",
    "queue = asyncio.Queue()\nwaiter = asyncio.ensure_future(queue.get())",
    "queue.put_nowait('late')\nawait waiter",
    "async def mark():\n    await asyncio.sleep(0.1)\n    open('marked', 'w').close()\n"
    "job = asyncio.create_task(mark())",
]
# Once the file "marked" is there, which no cell waits for.
AFTER_TASKS = ["await asyncio.sleep(0)\njob.done()"]


def rich(*methods):
    body = "".join(f"    def {method}\n" for method in methods)
    return f"class Rich:\n    def __repr__(self): return 'rich'\n{body}Rich()"


DISPLAY = [
    "display(1)", "display('a', [2]); 3", "display()", "display({'text/html': '<i>'}, raw=True)",
    rich("_repr_html_(self): return '<b>é</b>'"), "display(Rich(), Rich())",
    "display(Rich(), include=['text/html'])", "display(Rich(), exclude=['text/html'])", "[Rich()]",
    "handle = display(1, display_id=True)\nhandle.update(Rich())",
    rich("_repr_markdown_(self): return '# m'", "_repr_latex_(self): return '$x$'"),
    rich("_repr_svg_(self): return '<svg/>'", "_repr_javascript_(self): return '1'"),
    rich("_repr_png_(self): return b'\\x89PNG\\r\\n\\x1a\\n', {'width': 1}"),
    rich("_repr_json_(self): return {'a': [1, None, 'é']}"), rich("_repr_html_(self): return None"),
    rich("_repr_html_(self): raise NotImplementedError"),
    rich("_repr_mimebundle_(self, **_): return {'text/html': 'own', 'a/b+json': {'k': 1}}",
         "_repr_html_(self): return 'other'", "_repr_latex_(self): return 'too'"),
    rich("__getattr__(self, name): return lambda *_, **__: 'anything'"),
    "class Itself:\n    def _ipython_display_(self):\n        display('inner')\ndisplay(Itself())",
    "from IPython.display import HTML, JSON, Markdown, clear_output, display as show\nHTML('<p>')",
    "show(Markdown('*m*'), JSON({'a': 1}))", "show(1); clear_output(); show(2)",
]

LIBRARIES = [
    "import numpy\nnumpy.arange(3)",
    "import pandas\ntable = pandas.DataFrame({'a': [1, 2]})\ntable",
    "table.a", "display(table.describe())", "from PIL import Image\nImage.new('RGB', (2, 2))",
    "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
    "plt.plot([1])\nplt.show()\nplt.plot([2])\nplt.show()",
    "plt.plot([3])\n1 / 0", "plt.plot([4])\nplt.close()",
    "figure, axes = plt.subplots()\naxes.plot([5]);",
    "1", "axes.set_title('changed')\nfigure", "display(figure)", "table.plot();",
]

DIFFERENCES = [
    Differs("The text of a value", "int", {"result": "<class 'int'>"}),
    Differs("The text of a value", "list(range(30))", {"result": str(list(range(30)))}),
    Differs("Magics", "%env KEPT", {"error": "SyntaxError"}),
    Differs("Magics", "!true", {"error": "SyntaxError"}),
    Differs("Magics", "len(Out) > 0", {"error": "NameError"}),
    Differs("`input()`", "input()", {"error": "EOFError"}),
    Differs("Tracebacks", "sys.exit(3)", {"error": "SystemExit", "stderr": ""}),
    Differs("Tracebacks", "raise Lookup('odd')", {"error": "Lookup", "stdout": ""}),
    Differs("Tracebacks", "1 +", {"error": "SyntaxError"}),
    Differs("A cell without `await`", "asyncio.run(unfinished := asyncio.sleep(0, 1))",
            {"result": "1"}),
    Differs("A cell without `await`", "bool(asyncio.get_running_loop())",
            {"error": "RuntimeError"}),
    Differs("Context variables", "shade.get()", {"result": "1"}),
    Differs("A figure that is changed later", "axes.set_title('again');", {"outputs": [FIGURE]}),
    Differs("A new figure that is the result", "plt.subplots()[0]", {"outputs": [FIGURE]}),
    Differs("A `_repr_*_` method that fails", rich("_repr_html_(self): 1 / 0"),
            {"result": "rich", "error": None}),
    Differs("A package installed during the session",
            "import site\nos.makedirs(site.getusersitepackages())\n"
            "open(site.getusersitepackages() + '/fresh.py', 'w').close()\n"
            "import fresh\nfresh.__name__",
            {"result": "'fresh'"}),
]
