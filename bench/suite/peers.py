"""ecFlow and Snakemake, and the same campaigns in their languages."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import output_of, wait_for


@contextmanager
def ecflow_server(folder: Path) -> Iterator[int]:
    """Gives the process id of a new server, which submits nothing until `ecflow_client --restart`."""
    os.environ["ECF_PORT"] = str(int(os.environ.get("ECF_PORT", 3141)) + 1)
    os.environ["ECF_HOST"] = "localhost"
    server = subprocess.Popen("ecflow_server", cwd=folder, stdout=subprocess.DEVNULL)
    try:
        wait_for(lambda: subprocess.run(["ecflow_client", "--ping"], capture_output=True).returncode == 0, 60)
        yield server.pid
    finally:
        server.kill()
        server.wait()


def write_suite(folder: Path, lines: Iterable[str], script: str = "true") -> None:
    head = ["suite bench", f"edit ECF_HOME {folder}", f"edit ECF_FILES {folder}"]
    head.append("edit ECF_JOB_CMD 'sbatch --output=/dev/null %ECF_JOB%'")
    (folder / "suite.def").write_text("\n".join([*head, *lines, "endsuite\n"]))
    (folder / "SIM.ecf").write_text(
        "#!/bin/bash\nexport ECF_NAME=%ECF_NAME% ECF_PASS=%ECF_PASS% ECF_TRYNO=%ECF_TRYNO% ECF_RID=$$\n"
        f"ecflow_client --init=$$\n{script}\necflow_client --complete\n"
    )


def load_and_begin(folder: Path) -> None:
    output_of("ecflow_client", "--load=suite.def", cwd=folder)
    output_of("ecflow_client", "--begin=bench")


def ecflow_ensemble(members: int, chunks: int) -> Iterator[str]:
    for member in range(members):
        yield f"family m{member}\ntask INI"
        for chunk in range(1, chunks + 1):
            yield f"family c{chunk}\ntask SIM\ntrigger ../INI == complete" + (
                f" and ../c{chunk - 1}/SIM == complete" if chunk > 1 else ""
            )
            yield "task POST\ntrigger SIM == complete\ntask CLEAN\ntrigger POST == complete\nendfamily"
        yield "task TRANSFER\ntrigger c1/CLEAN == complete"
        yield from (f"trigger -a c{chunk}/CLEAN == complete" for chunk in range(2, chunks + 1))
        yield "endfamily"


def ecflow_jobs(count: int, is_chain: bool) -> Iterator[str]:
    for job in range(count):
        trigger = f"trigger ../j{job - 1}/SIM == complete\n" if is_chain and job > 0 else ""
        yield f"family j{job}\ntask SIM\n{trigger}endfamily"


def write_snakefile(folder: Path, targets: str, rules: dict[str, str], script: str = "true") -> None:
    """Each rule is its output's pattern, and an expression for its inputs in the wildcards `w`."""
    text = f"rule all:\n  input: {targets}\n"
    for made, needs in rules.items():
        text += f"rule:\n  input: lambda w: {needs}\n  output: touch({made!r})\n  shell: {script!r}\n"
    (folder / "Snakefile").write_text(text)


def snakemake_ensemble(folder: Path, members: int, chunks: int) -> None:
    rules = {
        "{m}/INI": "[]",
        "{m}/SIM.{c}": "[w.m + '/INI'] + ([f'{w.m}/SIM.{int(w.c) - 1}'] if w.c != '0' else [])",
        "{m}/POST.{c}": "f'{w.m}/SIM.{w.c}'",
        "{m}/CLEAN.{c}": "f'{w.m}/POST.{w.c}'",
        "{m}/TRANSFER": f"[w.m + '/CLEAN.' + str(c) for c in range({chunks})]",
    }
    write_snakefile(folder, f"[str(m) + '/TRANSFER' for m in range({members})]", rules)
