"""The torch modules and their export."""
