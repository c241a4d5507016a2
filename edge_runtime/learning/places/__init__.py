"""Places whose labels contradict the others': finding them, and adapting to them."""
