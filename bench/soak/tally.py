"""What a soak did, and which promises were broken."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

_EXAMPLES_OF_EACH = 3
_LONGEST_EXAMPLE = 20_000  # with a machine's console


@dataclass
class Tally:
    done: Counter[str] = field(default_factory=Counter)
    broken: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    @property
    def sandboxes(self) -> int:
        return sum(self.done[f"sandboxes: {kind}"] for kind in ("container", "microvm", "fullvm"))

    def note_broken(self, promise: str, example: str) -> None:
        self.broken[promise] += 1
        if self.broken[promise] <= _EXAMPLES_OF_EACH:
            print(f"BROKEN: {promise}: {example[:_LONGEST_EXAMPLE]}", flush=True)
            self.examples.setdefault(promise, []).append(example[:_LONGEST_EXAMPLE])

    def require(self, kinds: Iterable[str]) -> None:
        for kind in kinds:
            if not self.done[kind]:
                self.note_broken("never happened", kind)

    def report(self) -> str:
        lines = [f"{count:>9,}  {kind}" for kind, count in sorted(self.done.items())]
        for promise, count in sorted(self.broken.items()):
            lines.append(f"BROKEN {count:,} times: {promise}")
            lines += [f"    {example}" for example in self.examples[promise]]
        return "\n".join(lines)
