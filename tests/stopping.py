"""What the tests of stops share."""

import datetime as dt
import re
import shlex

import pandas as pd

from support import HEADER

GAMES = HEADER + "2024-01-05,Ann,Bob,1\n2024-01-20,Cy,Bob,1\n2024-02-05,Dee,Ann,0\n2024-03-05,Cy,Dee,1\n"
RECORD = {"Ann": (2, 0, 0), "Bob": (0, 0, 2), "Cy": (2, 0, 0), "Dee": (0, 0, 2)}
TODAY = dt.datetime.now(dt.UTC).date()
RUN, UPDATE = ("run", "a.csv", "--out", "L"), ("update", "a.csv", "--out", "L")


def advised(message, start):
    """The --set that a message gives, as a shell would pass it on."""
    return "--set", shlex.split(re.search(rf"--set ('{start}.*?'|{start}\S*?(?=,?\s))", message)[1])[0]


def ranked():
    return set(pd.read_parquet("L/leaderboard.parquet").player)
