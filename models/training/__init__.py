"""Learning a model from dialogues."""
