"""The settings, validated, and the records that the other packages exchange."""
