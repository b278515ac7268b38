"""The reasons to stop a command, with a file for each kind, and the gate that they are all put to."""
