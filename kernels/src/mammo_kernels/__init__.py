"""Array maths that must be fast. Only `mammo_kernels.spatial` needs torch."""
