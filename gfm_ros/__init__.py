"""Per-tree maturity and pollination windows from orchard photos."""

__version__ = "0.2.0"
