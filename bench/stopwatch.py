"""Runs its arguments once for each line of input, and prints the seconds that they took.

It lives inside an enclosure, so that a peer is not charged for entering one.
"""

import subprocess
import sys
import time

if __name__ == "__main__":
    for _ in sys.stdin:
        start = time.perf_counter()
        subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
        print(time.perf_counter() - start, flush=True)
