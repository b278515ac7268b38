"""Write the sample as a game would keep it: game.db with account numbers, and accounts.csv with names."""

import contextlib
import sqlite3
from pathlib import Path

import pandas as pd

matches = pd.read_csv(Path(__file__).with_name("sample.csv"))
accounts = {
    name: str(76561198000000000 + number) for number, name in enumerate(sorted(set(matches.player_a)))
}
pd.DataFrame({"player": accounts.values(), "name": accounts.keys()}).to_csv("accounts.csv", index=False)
with contextlib.closing(sqlite3.connect("game.db")) as connection:
    matches.replace(accounts).to_sql("matches", connection, index=False, if_exists="replace")
