"""The stated limits (docs/logs.md lists them), and the sizes that bound memory."""

from dataclasses import dataclass

NAME_LENGTH = 1_000
LINE_LENGTH = 1_000_000
COLUMNS = 10_000
PLAYERS_PER_MATCH = 100_000
# Under a system that compares all pairs of a match.
PLAYERS_COMPARED_IN_PAIRS = 5_000
SNAPSHOTS = 20_000
TITLE_ROWS = 100
FIRST_YEAR = 1700
LAST_YEAR = 9000
UNDO_STEPS = 10
MESSAGE_LINES = 20
# Workbooks and JSON documents are read whole. The bytes are counted after unpacking.
WHOLE_FILE_BYTES = 250_000_000
WORKBOOK_CELLS = 30_000_000
PLAYERS_PER_CELL = 50
WEIGHT = 1_000_000
# The runs of a forecast, times the numbers that each draws.
FORECAST_DRAWS = 2_000_000_000
# The memory that hindsight takes for each player in each match, at its peak. The table over
# time needs less than a static fit or scoring.
HINDSIGHT_BYTES_PER_SEAT, TIMELINE_BYTES_PER_SEAT = 170, 100


@dataclass(frozen=True)
class Sizes:
    """How much each stage holds at once. None of these can change a result."""

    batch_rows: int = 1 << 17
    csv_block_characters: int = 1 << 22
    # A larger match than a duel counts for one with every two seats, here and in `working_rows`.
    segment_matches: int = 1 << 17
    # What is sorted, grouped or searched for duplicates in one go.
    working_rows: int = 1 << 19
    # What waits in memory between two stages before the rest goes to disk.
    spool_bytes: int = 1 << 24
    # Player states that one replay task hands back.
    window_bytes: int = 1 << 25
    # A checkpoint costs bytes per player, so it has to save a few matches per player.
    checkpoint_matches_per_player: int = 6
