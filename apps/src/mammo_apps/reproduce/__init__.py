"""`mammo reproduce`: every experiment of one paper, with its published figures beside ours."""

OTHER_DATA = (
    "The published figures come from other data, so they show what to look for and are no test of ours."
)
