"""The generators behind kinds.py, one module for each field."""
