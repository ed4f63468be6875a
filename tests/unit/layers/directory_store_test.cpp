#include <gmock/gmock.h>
#include <linux/magic.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/units.h"
#include "layers/store/directory/root.h"
#include "layers/store_rigs.h"

namespace dsec::layers {
namespace {

namespace fs = std::filesystem;
using enum ObjectStore::IfPresent;
using testing::AllOf;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

std::unique_ptr<ObjectStore> store_in(const std::string& folder, const std::string& writer = "a") {
  return open_store({folder + "/store", writer}).value();
}

TEST(QuirkyFs, HasTheQuirksAndNoticesTheirUse) {
  const QuirkyFs quirky;
  const std::string path = quirky.mount_of(0) + "/file";
  const std::string elsewhere = quirky.mount_of(1) + "/file";
  const Fd file = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT, 0644).value();
  write_all(file.get(), "bytes").value();
  fdatasync(file.get());
  EXPECT_EQ(fs::file_size(elsewhere), 0);
  flock(file.get(), LOCK_EX);
  EXPECT_NE(renameat2(AT_FDCWD, path.c_str(), AT_FDCWD, (path + "2").c_str(), RENAME_NOREPLACE), 0);
  EXPECT_FALSE(open_at(AT_FDCWD, quirky.mount_of(0), O_TMPFILE | O_WRONLY, 0644));
  EXPECT_FALSE(open_at(AT_FDCWD, path, O_WRONLY));
  fs::rename(path, path + "3");
  EXPECT_TRUE(fs::exists(elsewhere));
  EXPECT_THAT(quirky.take_log("violations"),
              AllOf(HasSubstr("fdatasync"), HasSubstr("lock"), HasSubstr("rename2"),
                    HasSubstr("overwritten"), HasSubstr("before fsync and close")));
}

TEST(DirectoryStore, PublishesNothingWhoseWriteWasLost) {
  const QuirkyFs quirky;
  const auto store = store_in(quirky.mount_of(0));
  for (const char* fault : {"fail-fsync", "fail-close"}) {
    const auto draft = store->draft().value();
    draft->append("bytes").value();
    quirky.set_fault(fault, true);
    EXPECT_THAT(draft->publish("a/b", keep).error().message, HasSubstr("Input/output error"));
    quirky.set_fault(fault, false);
    EXPECT_FALSE(draft->publish("a/b", keep));
    EXPECT_EQ(store->get("a/b").value(), std::nullopt);
  }
  EXPECT_TRUE(fs::is_empty(quirky.mount_of(1) + "/store/tmp"));
}

TEST(DirectoryStore, OpensABlobOnceUnlessAnotherHostTakesItAway) {
  const QuirkyFs quirky;
  const auto writer = store_in(quirky.mount_of(0));
  const size_t step = 4 * MiB;  // beyond the kernel's read-ahead
  writer->put("a/b", std::string(4 * step, 'x'), keep).value();
  const auto object = store_in(quirky.mount_of(1), "")->open("a/b").value();
  EXPECT_EQ(object->read(0, 1).value() + object->read(step, 1).value(), "xx");
  EXPECT_EQ(quirky.take_log("opened"), "b\n");

  writer->put("a/b", std::string(4 * step, 'y'), replace).value();
  EXPECT_EQ(object->read(2 * step, 1).value(), "y");
  writer->remove("a/b").value();
  EXPECT_EQ(object->read(3 * step, 1).value(), "");
}

TEST(DirectoryStore, OpensWhileItsFileSystemIsDown) {
  const QuirkyFs quirky;
  quirky.set_fault("down", true);
  const auto store = store_in(quirky.mount_of(0));
  EXPECT_FALSE(store->get("a/b"));
  EXPECT_FALSE(store->list("a"));
  EXPECT_EQ(store->settle_seconds(), 65);
  quirky.set_fault("down", false);
  store->put("a/b", "bytes", keep).value();
  EXPECT_EQ(store->settle_seconds(), 35);
}

TEST(DirectoryStore, DoesNotTakeAMissingMountForAnEmptyStore) {
  const test::ScratchDir scratch;
  const auto store = store_in(scratch.path);
  store->put("a/b", "bytes", keep).value();
  fs::rename(scratch.path + "/store", scratch.path + "/away");
  for (const Error& error : {store->get("a/b").error(), store->list("a").error(),
                             store->put("a/c", "", keep).error(), store->remove("a/b").error()}) {
    EXPECT_THAT(error.message, HasSubstr("is it mounted?"));
  }
  fs::rename(scratch.path + "/away", scratch.path + "/store");
  EXPECT_EQ(store->get("a/b").value(), "bytes");
}

TEST(DirectoryStore, RemovesOnlyTheDraftsOfWritersThatAreGone) {
  const test::ScratchDir scratch;
  store_in(scratch.path);
  const fs::path drafts = scratch.path + "/store/tmp";
  for (const char* name : {"a-0123456789abcdef", "a-b-0123456789abcdef", "c-0123456789abcdef",
                           "-0123456789abcdef", "-000000000000dead"}) {
    write_file(AT_FDCWD, drafts / name, "left").value();
  }
  for (const char* name : {"a-b-0123456789abcdef", "-000000000000dead"}) {
    fs::last_write_time(drafts / name, fs::file_time_type::clock::now() - std::chrono::days(2));
  }
  store_in(scratch.path, "a")->remove_drafts_of("c").value();
  EXPECT_THAT(list_names(AT_FDCWD, drafts).value(),
              UnorderedElementsAre("a-b-0123456789abcdef", "-0123456789abcdef"));
}

TEST(DirectoryStore, IgnoresWhatItDidNotWrite) {
  const test::ScratchDir scratch;
  const auto store = store_in(scratch.path);
  store->put("a/b", "", keep).value();
  ASSERT_EQ(mkfifo((scratch.path + "/store/a/fifo").c_str(), 0600), 0);
  for (const char* name : {"/store/a/.nfs000000000001", "/store/a/line\nbreak"}) {
    write_file(AT_FDCWD, scratch.path + name, "").value();
  }
  EXPECT_FALSE(store->get("a/fifo"));
  EXPECT_EQ(store->list("a").value().size(), 1);
}

TEST(DirectoryStore, WaitsForOtherHostsUnlessTheDiskIsLocal) {
  EXPECT_EQ(directory::settle_seconds_of(EXT4_SUPER_MAGIC), 0);
  EXPECT_GT(directory::settle_seconds_of(NFS_SUPER_MAGIC), 60);
  EXPECT_GT(directory::settle_seconds_of(CEPH_SUPER_MAGIC), 60);
}

TEST(OpenStore, RefusesWhatIsNoStore) {
  for (const char* location : {"gs://bucket", "s3:/bucket", "s3:bucket", "file:///store"}) {
    EXPECT_THAT(open_store({location}).error().message, HasSubstr("a directory or s3://"));
  }
  const test::ScratchDir scratch;
  EXPECT_THAT(open_store({scratch.path + "/no/parent"}).error().message, HasSubstr("No such file"));
}

}  // namespace
}  // namespace dsec::layers
