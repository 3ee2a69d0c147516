"""The steps of `read_arrays`: file formats, variables, layouts, labels and upright images."""
