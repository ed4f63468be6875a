"""A command's result, as a model reads it."""

from __future__ import annotations

from .._results import CommandResult


def transcript_of(result: CommandResult, timeout: float) -> str:
    """For a script that ran with `merge_stderr`: its output, and a last line on how it ended."""
    notes = [
        {
            "exited": f"exit code {result.exit_code}",
            "signaled": f"killed by signal {result.signal}",
            "timed_out": f"timed out after {timeout:.15g} s",
            "out_of_memory": "out of memory",
        }[result.outcome]
    ]
    if result.truncated:
        notes.append(f"only the start and end of {result.stdout_size} bytes are shown")
    if result.shell_ended:
        notes.append("the shell ended, and the next command gets a new one")
    output, ending = result.stdout.removesuffix("\n"), f"[{'; '.join(notes)}]"
    return f"{output}\n{ending}" if output else ending
