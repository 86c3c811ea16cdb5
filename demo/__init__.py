"""A fake GitHub, a fake model and example skills, used by the demo, the tests and the benchmarks."""
