"""What each sensor should read, given the others and the past. It learns without labels."""
