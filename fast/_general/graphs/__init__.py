"""The clustering solver, put to work on a `SumOfNorms` whose terms are graphs."""
