"""Tables: files as people save them, column types, and output that is safe to open."""

from aucraft.data.tables.cells import cell_texts
from aucraft.data.tables.features import TableFeatures
from aucraft.data.tables.inference import infer_reader
from aucraft.data.tables.leakage import leaks
from aucraft.data.tables.reader import TableReader
from aucraft.data.tables.reading import frame_source, read_table, stream_table
from aucraft.data.tables.writing import table_writer

__all__ = [
    "TableFeatures",
    "TableReader",
    "cell_texts",
    "frame_source",
    "infer_reader",
    "leaks",
    "read_table",
    "stream_table",
    "table_writer",
]
