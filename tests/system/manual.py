"""Runs the commands of a page as they are printed.

A line that ends in `# exits N` must do so, and every other must succeed. A `text` block right after an `sh` block is
part of its output, with `...` for what is left out.
"""

import re

from lab import REPOSITORY

BLOCKS = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


def blocks_of(page, heading=None):
    """Pairs of commands and output."""
    text = (REPOSITORY / page).read_text()
    blocks = BLOCKS.findall(text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text)
    assert blocks, f"{page} has no commands"
    return blocks


def follow(lab, blocks, before=(), seconds=600):
    """Types them all into one shell, which starts after the words in `before`."""
    script = ["trap 'echo \"[exits $?]\"' ERR", "exec 2>&1"]
    script += [f"echo '[block]'\n{commands}" for commands, _ in blocks]
    said = lab.command(*before, "bash", "-c", "\n".join(script), status=None, seconds=seconds).stdout
    outputs = said.split("[block]\n")[1:]
    assert len(outputs) == len(blocks), said
    for (commands, shown), output in zip(blocks, outputs, strict=True):
        assert re.findall(r"\[exits (\d+)]", output) == re.findall(r"# exits (\d+)", commands), commands + output
        excerpt = ".*".join(re.escape(piece.strip()) for piece in shown.split("..."))
        assert re.search(excerpt, output, re.DOTALL), commands + output
    return said
