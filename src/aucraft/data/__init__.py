"""From files to packed tensors: tables, molecules, images, splits and named data sets."""
