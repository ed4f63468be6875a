#include "jail/prefetch.h"

#include <gtest/gtest.h>

namespace dsec::jail {
namespace {

TEST(SwappedRanges, AreTheAnonymousMappingsWithPagesInSwap) {
  constexpr std::string_view smaps =
      "00400000-00420000 rw-p 00000000 00:2b 1834                       /usr/bin/python3\n"
      "Anonymous:            64 kB\n"
      "Swap:                 64 kB\n"
      "01a00000-01b00000 rw-p 00000000 00:00 0                          [heap]\n"
      "Anonymous:             0 kB\n"
      "AnonHugePages:         0 kB\n"
      "FilePmdMapped:         0 kB\n"
      "Swap:               1024 kB\n"
      "SwapPss:            1024 kB\n"
      "7f0000000000-7f8000000000 ---p 00000000 00:00 0 \n"
      "Swap:                  0 kB\n"
      "SwapPss:               0 kB\n"
      "7f9000000000-7f9000004000 rw-p 00000000 00:00 0 \n"
      "Swap:                  4 kB\n"
      "VmFlags: rd wr mr mw me ac\n";
  const std::vector<AddressRange> expected = {{0x1a00000, 0x1b00000},
                                              {0x7f9000000000, 0x7f9000004000}};
  EXPECT_EQ(swapped_ranges(smaps), expected);
}

TEST(SwappedRanges, AFilesNameCannotPassForAField) {
  EXPECT_TRUE(swapped_ranges("1000-2000 rw-p 00000000 00:2b 7  /tmp/a 0 Swap: 4 kB\n"
                             "Swap:  4 kB\n")
                  .empty());
}

}  // namespace
}  // namespace dsec::jail
