"""`init`: a settings file for new logs. A folder called init would hide the function `laddermill.init`."""
