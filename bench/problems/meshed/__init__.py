"""Systems from unstructured meshes, assembled by other packages."""
