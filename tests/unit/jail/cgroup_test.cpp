#include <gtest/gtest.h>

#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "http/scratch_dir.h"
#include "jail/cgroup_dir.h"
#include "jail/cgroup_layout.h"
#include "jail/freezer.h"
#include "jail/memory_cgroup.h"

namespace dsec::jail {
namespace {

// Links to files that were opened before the removal stand for a lookup just before it.
TEST(Cgroup, OneThatIsRemovedMeanwhileCountsAsEmpty) {
  const Hierarchy v2 = read_cgroup_layout().value().front();
  const std::string cgroup = concat(v2.mount_point, v2.own_path, "/test-", random_hex(8));
  ASSERT_TRUE(make_dir(AT_FDCWD, cgroup));
  const test::ScratchDir links;
  std::vector<Fd> files;
  for (const char* name : {"/cgroup.procs", "/cgroup.kill", "/cgroup.freeze"}) {
    files.push_back(open_at(AT_FDCWD, cgroup + name, O_PATH).value());
    std::filesystem::create_symlink(concat("/proc/self/fd/", files.back().get()),
                                    links.path + name);
  }
  ASSERT_TRUE(remove_cgroup(AT_FDCWD, cgroup));
  ASSERT_TRUE(failed_with(read_file(AT_FDCWD, links.path + "/cgroup.procs"), ENODEV));

  EXPECT_TRUE(cgroup_processes(AT_FDCWD, links.path).value().empty());
  EXPECT_TRUE(kill_cgroup(AT_FDCWD, links.path));
  EXPECT_TRUE(Freezer::thaw(AT_FDCWD, links.path));
}

TEST(Cgroup, TheTightestOfMaxAndHighAboveATreeIsItsMemory) {
  const test::ScratchDir top;
  const std::string slice = top.path + "/slice";
  const std::string tree = slice + "/tree";
  auto set = [](const std::string& dir, std::string_view max, std::string_view high) {
    std::filesystem::create_directories(dir);
    EXPECT_TRUE(write_file(AT_FDCWD, dir + "/memory.max", max, 0600));
    EXPECT_TRUE(write_file(AT_FDCWD, dir + "/memory.high", high, 0600));
    EXPECT_TRUE(write_file(AT_FDCWD, dir + "/memory.current", "3000\n", 0600));
  };
  set(tree, "max\n", "max\n");
  const MemoryCgroup memory(open_dir(AT_FDCWD, tree).value(), true);
  auto total_and_available = [&](std::string_view max, std::string_view high) {
    set(slice, max, high);
    const auto [total, available] = memory.narrow({.total_bytes = 9000, .available_bytes = 7000});
    return concat(total, " ", available);
  };
  EXPECT_EQ(total_and_available("max\n", "max\n"), "9000 7000");
  EXPECT_EQ(total_and_available("max\n", "5000\n"), "5000 2000");
  EXPECT_EQ(total_and_available("4000\n", "5000\n"), "4000 1000");
  EXPECT_EQ(total_and_available("4000\n", "2000\n"), "2000 0");
}

}  // namespace
}  // namespace dsec::jail
