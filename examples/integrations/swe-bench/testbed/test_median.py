import unittest

from median import median


class Median(unittest.TestCase):
    def test_odd(self) -> None:
        self.assertEqual(median([9, 1, 4]), 4)

    def test_even(self) -> None:
        self.assertEqual(median([9, 1, 4, 2]), 3)
