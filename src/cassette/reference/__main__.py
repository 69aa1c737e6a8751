from pathlib import Path

from cassette.reference.files import generated_files

for path, text in generated_files(Path()).items():
    path.write_text(text, encoding="utf-8")
