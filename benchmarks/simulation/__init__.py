"""Simulations with known truth that only the tests and the benchmarks use."""
