"""The limits on input, each well above real use. Those on YAML are in `decoding.yamls`."""

MIB = 1 << 20

# etcd holds objects of up to 1.5 MiB; pretty-printing can make that several times larger.
MAX_RECORD_BYTES = 16 * MIB
MAX_DEPTH = 200
# Text is read whole, since a line's meaning can depend on any other.
MAX_TEXT_BYTES = 64 * MIB
MAX_TEXT_LINES = 4_000_000
# A message is cut to 8 KiB anyway. This leaves room for a table or an object that is run into one line.
MAX_LINE_BYTES = 4 * MIB
# The most lines in one description, traceback or status. Any further lines are read as a new one.
MAX_BLOCK_LINES = 50_000
# How many lines to keep from the end of each container log in a dump.
LOG_TAIL_LINES = 50
# The highest compression ratio allowed. Kubernetes JSON shrinks 10 to 60 times.
MAX_EXPANSION = 250
FREE_EXPANSION_BYTES = 64 * MIB
MAX_ARCHIVE_DEPTH = 4
MAX_ARCHIVE_MEMBERS = 500_000
# A zip's index is at its end, so one that cannot seek is copied to a temporary file.
MAX_PIPED_ZIP_BYTES = 256 * MIB

RECORD_TOO_LARGE = f"a record is larger than the limit of {MAX_RECORD_BYTES // MIB} MiB"
NESTED_TOO_DEEPLY = f"JSON is nested deeper than the limit of {MAX_DEPTH} levels"
TEXT_TOO_LARGE = (
    "text other than JSON, YAML or CSV is larger than the limit of "
    f"{MAX_TEXT_BYTES // MIB} MiB or {MAX_TEXT_LINES:,} lines"
)
LINE_TOO_LONG = f"a line is longer than the limit of {MAX_LINE_BYTES // MIB} MiB, and only its start was read"
