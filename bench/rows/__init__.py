"""A module for each row of the benchmark, with a `measure` coroutine."""
