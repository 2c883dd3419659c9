"""`paddle` loads its namespaces by name, which PyInstaller cannot follow."""

import importlib.util
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files

hiddenimports, datas = [], []
for package in ("paddle", "yuloh"):
    folder = Path(importlib.util.find_spec(package).origin).parent  # type: ignore[arg-type, union-attr]
    names = [".".join(path.relative_to(folder.parent).with_suffix("").parts) for path in folder.rglob("*.py")]
    hiddenimports += [
        name.removesuffix(".__init__") for name in names if "_pyinstaller" not in name and "__main__" not in name
    ]
    datas += collect_data_files(package)

# The kernel cache is keyed by the compiler's source.
module_collection_mode = {"yuloh.compiler": "pyz+py"}
