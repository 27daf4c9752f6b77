"""The generators behind workloads.py, kinds.py and meshes.py."""
