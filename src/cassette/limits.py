"""How much input cassette accepts. Each limit lies well above what real traffic needs."""

MB = 1024 * 1024

FILE_BYTES = 256 * MB
BODY_BYTES = 128 * MB
DECOMPRESSED_BYTES = 256 * MB
MESSAGE_BYTES = 32 * MB
DIALOGUE_BYTES = 128 * MB
HEADER_BYTES = 256 * 1024
NESTING = 200
ALIASED_VALUES = 5_000_000
# From this size on, a YAML tape is read in batches.
LONG_TAPE_BYTES = MB
