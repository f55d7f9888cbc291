"""A rendered orchard and season with known truth. It imitates Torreya's shapes and proves nothing about real trees."""
