"""Which format a file's first bytes show. One that is not read is refused by name."""

import re
import zipfile
from collections.abc import Collection
from contextlib import suppress

from pufast._cli.tables.messages import UsageError

TEXT, PARQUET, FEATHER, WORKBOOK = "text", "Parquet", "Feather", "workbook"
START_BYTES = 1 << 16

_READ = {b"PAR1": PARQUET, b"ARROW1\0\0": FEATHER, b"PK\x03\x04": WORKBOOK}
_EXPORT, _UNPACK = "Save the table as CSV or Parquet", "Unpack it, or use gzip"
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old xls workbook, or has a password. Save it as plain xlsx or CSV",
    rb"BZh[1-9]1AY": f"packed with bzip2. {_UNPACK}",
    rb"\xfd7zX": f"packed with xz. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"packed with Zstandard. {_UNPACK}",
    rb"\x04\x22\x4d\x18": f"packed with LZ4. {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7-Zip archive. {_UNPACK}",
    rb"Rar!\x1a": f"a RAR archive. {_UNPACK}",
    rb"(?s).{257}ustar(\x00|  \x00)": f"a tar archive. {_UNPACK}",
    rb"%PDF": "a PDF. Give a CSV, TSV, Parquet or xlsx file",
    rb"ORC[\x00-\x08\n\x0e-\x1f\x80-\xff](?s:.{0,200})\x00": f"an ORC file. {_EXPORT}",
    rb"Obj\x01": f"an Avro file. {_EXPORT}",
    rb"FEA1\x00|\xff{4}(?s:..)\x00\x00": f"an Arrow stream or an old Feather file. {_EXPORT}",
    rb"SQLite format 3\x00": f"an SQLite database. {_EXPORT}",
    rb"(?s).{8}DUCK.\x00": f"a DuckDB database. {_EXPORT}",
    rb"(?s).{4}Standard (Jet|ACE) DB": f"an Access database. {_EXPORT}",
    rb"\x03(?s:.)[\x01-\x0c][\x01-\x1f]": f"a dBase table. {_EXPORT}",
    rb"\x00\x00\x27\x0a\x00{4}": f"a shapefile. {_EXPORT}",
    rb"II\*\x00|MM\x00\*": "a TIFF image or raster. Save its values as CSV, one row for each cell",
    rb"\x89HDF": f"an HDF5 file, such as h5ad or NetCDF-4. {_EXPORT}",
    rb"CDF[\x01\x02\x05]": f"a NetCDF file. {_EXPORT}",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file. Save the table with writetable",
    rb"\x93NUMPY": "a NumPy array. Save it with numpy.savetxt, or use pufast from Python",
    rb"\x80[\x02-\x05]": "a Python pickle. Save the table with to_parquet or to_csv",
    rb"RD[ABX][23]\n|X\n\x00{3}[\x02\x03]": "an R data file. Save the table with write.csv",
    rb"\$FL[23]@": f"an SPSS file. {_EXPORT}",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00": f"a Stata file. {_EXPORT}",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {_EXPORT}",
    rb"%%MatrixMarket": "a Matrix Market file. Read it in Python with scipy.io.mmread",
    rb"(#.*\n)*([-+]?[\d.]+( +(qid|\d+):[-+.\deE]+)+ *\r?\n){2}": (
        "in LIBSVM format. Read it in Python with sklearn.datasets.load_svmlight_file"
    ),
}
_ARFF = re.compile(rb"(?i)(?:[ \t]*(?:%[^\n]*|\r)?\n)*[ \t]*@relation\s")
_IN_ZIP = {
    "content.xml": "an OpenDocument file. Save it as xlsx or CSV",
    "xl/workbook.bin": "an xlsb workbook. Save it as xlsx or CSV",
    "Index/Document.iwa": "an Apple Numbers file. Export it as xlsx or CSV",
    "word/document.xml": "a Word document. Copy the table into a spreadsheet",
}


def refuse_other_zips(path: str, location: str) -> None:
    """Names the formats that, like xlsx, are zip archives."""
    names = []
    with (  # the workbook's reader reports damage
        suppress(zipfile.BadZipFile, NotImplementedError, ValueError, OSError),
        zipfile.ZipFile(location) as archive,
    ):
        names = archive.namelist()
    for name in _IN_ZIP.keys() & names:
        raise UsageError(f"{path} is {_IN_ZIP[name]}.")
    if names and all(name.endswith(".npy") for name in names):
        raise UsageError(f"{path} is a NumPy or SciPy npz file. Use pufast from Python for it.")


def find_format(path: str, start: bytes, wanted: Collection[str]) -> str:
    """The format of a file that starts so. ``wanted`` are the columns that the flags name."""
    for magic, name in _READ.items():
        if start.startswith(magic):
            return name
    for pattern, what in _REFUSED.items():
        if re.match(pattern, start):
            raise UsageError(f"{path} is {what}.")
    # Below its declarations an ARFF file is a table with no header, and can be read as one.
    if _ARFF.match(start) and not any(re.fullmatch(r"(?i)(column)?\d+", n) for n in wanted):
        raise UsageError(f"{path} is an ARFF file. Save it as CSV, with Weka or scipy.io.arff.")
    return TEXT
