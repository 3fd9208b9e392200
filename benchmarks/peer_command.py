"""The script that a caller would write in place of `fitwell fit FILE --degree N --json`."""

import sys

import numpy as np
import orjson
import pandas as pd

from peers import polyfit

table = pd.read_csv(sys.argv[1])
answer = polyfit({name: table[name].to_numpy() for name in table}, {"model": {"degree": int(sys.argv[2])}})
sys.stdout.buffer.write(orjson.dumps(answer, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY))
