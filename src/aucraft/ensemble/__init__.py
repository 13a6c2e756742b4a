"""A model as a weighted sum of networks and trees. One network alone is the simplest case."""
