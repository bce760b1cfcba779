"""Second opinions from a language model, outside the hot path."""
