"""Workflows past each limit. As a program, it writes them all into the current folder."""

from pathlib import Path


def bomb(first, level):
    return first + "".join(level(n) for n in range(1, 40))


OVERSIZED = {
    "file": "#" * (3 << 20),
    "nesting": "A: " + "[" * 500_000,
    "indentation": "".join(" " * n + "A:\n" for n in range(200)),
    "aliases": bomb("A0: &a0 [x, x]\n", lambda n: f"A{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n"),
    "placeholders": bomb("A0: xx\n", lambda n: f"A{n}: '%A{n - 1}%%A{n - 1}%'\n"),
    "job_variables": bomb(
        "JOBS:\n A:\n  SCRIPT: '%CURRENT_A39%'\n  A0: xx\n",
        lambda n: f"  A{n}: '%CURRENT_A{n - 1}%%CURRENT_A{n - 1}%'\n",
    ),
    "loops": "".join(" " * n + f"A:\n{' ' * n} FOR: {{NAME: 'a,b,c,d,e,f,g,h'}}\n" for n in range(12)),
    "values": "A: [" + "x," * 400_000 + "]",
    "lines": "A:\n" + "- x\n" * 400_000,
    "members": "EXPERIMENT: {MEMBERS: 'm[0-999999999999]'}",
    "jobs": "EXPERIMENT: {MEMBERS: 'm[1-9999]', NUMCHUNKS: 9999}\nJOBS: {A: {RUNNING: chunk}}",
    "splits": "EXPERIMENT: {DATELIST: '0001', NUMCHUNKS: 9000, CHUNKSIZEUNIT: year, SPLITSIZEUNIT: hour}\n"
    "JOBS: {A: {RUNNING: chunk, SPLITS: auto}}",
    "edges": "EXPERIMENT: {MEMBERS: 'm[1-20000]'}\nJOBS: {A: {RUNNING: member, DEPENDENCIES: {A: {MEMBERS_TO: all}}}}",
    "years": "EXPERIMENT: {DATELIST: 9990, NUMCHUNKS: 11, CHUNKSIZEUNIT: year}\nJOBS: {A: {SCRIPT: x}}",
    "includes": "DEFAULT: {CUSTOM_CONFIG: more/1.yml}",
}


def write(folder, what):
    (folder / "more").mkdir(exist_ok=True)
    for n in range(1, 40):
        (folder / f"more/{n}.yml").write_text(f"DEFAULT: {{CUSTOM_CONFIG: {n + 1}.yml}}")
    (folder / f"{what}.yml").write_text(OVERSIZED[what])


if __name__ == "__main__":
    for what in OVERSIZED:
        write(Path(), what)
