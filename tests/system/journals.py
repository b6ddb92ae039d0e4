"""What the journals in a run directory say, as far as they are not packed."""

import json


def until_sealed(job, run_dir=".."):
    """A shell loop. Its brackets keep the pattern from matching the order that holds the loop itself."""
    return f"until grep -qs entry.:.seale[d] {run_dir}/jobs/*/{job}/*.entry; do sleep 0.1; done"


class Journals:
    def __init__(self, run_dir):
        self.run_dir = run_dir

    def file(self, job, name):
        return next(self.run_dir.glob(f"jobs/*/{job}/{name}"), None)

    def entry_files(self, job, kind=""):
        files = sorted(self.run_dir.glob(f"jobs/*/{job}/*.entry"), key=lambda file: int(file.stem))
        return [file for file in files if f'"entry":"{kind}' in file.read_text()]

    def entries(self, job, kind=""):
        texts = [file.read_text().replace("\uef00RUN", str(self.run_dir)) for file in self.entry_files(job, kind)]
        return [json.loads(text) for text in texts]

    def seal(self, job):
        """The last one, also if it has been withdrawn."""
        return next((entry["seal"] for entry in reversed(self.entries(job, "sealed"))), None)

    def claim(self, job, attempt=1):
        return next((entry["claim"] for entry in self.entries(job, "claimed") if entry["attempt"] == attempt), None)

    def ending(self, job):
        """How its first attempt has ended."""
        endings = (entry.get("ending") or entry.get("seal") for entry in self.entries(job))
        return next(filter(None, endings), None)
