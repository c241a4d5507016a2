"""Tables 1-9 of the HapNet paper, run again. See docs/paper.md."""
