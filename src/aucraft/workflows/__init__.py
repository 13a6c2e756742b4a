"""fit, predict and evaluate: the one path that the command line and the estimator share."""
