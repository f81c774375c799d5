import sys

from scripts.surface import reference, snapshot

promises = snapshot.promises()
if snapshot.FILE.exists() and (broken := sorted(set(snapshot.FILE.read_text().splitlines()) - set(promises))):
    sys.exit("These promises no longer hold, so nothing was written. Restore them:\n" + "\n".join(broken))
snapshot.FILE.write_text("\n".join(promises) + "\n")
reference.FOLDER.mkdir(exist_ok=True)
for name, text in reference.pages().items():
    (reference.FOLDER / name).write_text(text, "utf-8")
