"""Images from folders, tables and .npz files, decoded once into squares of 8-bit RGB."""

from aucraft.data.images.decode import MAX_PIXELS, looks_like_images
from aucraft.data.images.folders import folder_source
from aucraft.data.images.npz import npz_source
from aucraft.data.images.reader import NETWORKS, ImageFeatures, ImageReader, infer_reader

__all__ = [
    "MAX_PIXELS",
    "NETWORKS",
    "ImageFeatures",
    "ImageReader",
    "folder_source",
    "infer_reader",
    "looks_like_images",
    "npz_source",
]
