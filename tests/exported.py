"""Runs exported code in its own language."""

import ctypes
import json
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

RUNNABLE = ("python", "c", "javascript", "sql")


def run_exported(language, code, arguments, points, name="predict"):
    """The value at each of `points`, (n, k)."""
    runner = {"python": _python, "c": _c, "javascript": _javascript, "sql": _sql}[language]
    return np.array(runner(code, arguments, np.asarray(points, float).tolist(), name), float)


def _program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def _python(code, arguments, points, name):
    scope = {}
    exec(code.encode(), scope)
    return [scope[name](**dict(zip(arguments, point, strict=True))) for point in points]


def _c(code, arguments, points, name):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "curve.so")
        command = [_program("gcc"), "-Wall", "-Werror", "-shared", "-fPIC", "-xc", "-", "-o", library, "-lm"]
        subprocess.run(command, input=code.encode(), check=True, timeout=60)
        function = ctypes.CDLL(library)[name]
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_double] * len(arguments)
    return [function(*point) for point in points]


def _javascript(code, arguments, points, name):
    script = f'"use strict";\n{code}\nconsole.log({json.dumps(points)}.map(p => {name}(...p)).join(" "));'
    done = subprocess.run([_program("node")], input=script.encode(), stdout=subprocess.PIPE, check=True, timeout=60)
    return [float(word) for word in done.stdout.split()]


def _sql(code, arguments, points, name):
    """Whole numbers are stored as integers, as they are in a real table."""
    columns = ", ".join('"' + argument.replace('"', '""') + '" NUMERIC' for argument in arguments)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE points ({columns})")
        database.executemany(f"INSERT INTO points VALUES ({', '.join('?' * len(arguments))})", points)
        return [value for (value,) in database.execute(f"SELECT {code} FROM points ORDER BY rowid")]
