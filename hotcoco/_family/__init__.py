"""What every family of metrics shares: the life cycle of an `Evaluator`, and the shape of its `Scores`."""
