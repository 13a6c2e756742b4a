"""Many runs: recipes, stages, the result store, executors, and the comparison of losses."""
