"""The small set of ops that every layer lowers to and every engine runs."""
