#include "base/file.h"
#include "guest/transfer_fixture.h"
#include "memory_cap.h"

namespace dsec::guest {
namespace {

using wire::FrameType;
using Files = TransferTest;

TEST_F(Files, BytesSurviveTheRoundTrip) {
  for (const char* size : {"0", "1", "262144", "3000001"}) {
    const std::string content = sh(std::string("head /dev/urandom -c ") + size);
    ASSERT_THAT(write("file", content), Succeeds());
    EXPECT_TRUE(sh("cat file") == content);
    EXPECT_TRUE(read("file").data == content);
  }
}

TEST_F(Files, NewFilesAndParentsGoToTheOwner) {
  owner_ = {1000, 1001};
  ASSERT_THAT(call(FrameType::write_file, {.path = "a/b/c", .mode = 04751}, "x"), Succeeds());
  EXPECT_EQ(sh("stat -c '%u:%g %a' a a/b a/b/c"), "1000:1001 755\n1000:1001 755\n1000:1001 4751\n");
}

TEST_F(Files, AWriteKeepsTheOwnerAndFollowsLinks) {
  sh("mkdir d; echo old > d/real; chown 7:8 d/real; ln -s real d/one; ln -s d/one two");
  ASSERT_THAT(write("two", "new"), Succeeds());
  EXPECT_EQ(sh("cat d/real; stat -c ' %u:%g' d/real; readlink two"), "new 7:8\nd/one\n");
  sh("ln -s d/absent dangling");
  ASSERT_THAT(write("dangling", "made"), Succeeds());
  EXPECT_EQ(sh("cat d/absent"), "made");
}

TEST_F(Files, ACutOffWriteChangesNothing) {
  sh("echo old > file");
  send_end_ = false;
  EXPECT_THAT(write("file", "new"), FailsWith(ErrorCode::platform_fault, "cut off"));
  EXPECT_THAT(write("a/b/file", "new"), FailsWith(ErrorCode::platform_fault, "cut off"));
  EXPECT_EQ(sh("ls -A; cat file"), "file\nold\n");
}

TEST_F(Files, AFullDiskIsTheSandboxsDoingAndKeepsTheOldFile) {
  mount_tmpfs("small", "1m");
  sh("echo old > small/file");
  const Reply reply = write("small/file", std::string(8 * MiB, 'x'));
  ASSERT_THAT(reply, FailsWith(ErrorCode::quota_exceeded, "small/file"));
  EXPECT_EQ(reply.error->cause, Cause::sandbox);
  EXPECT_EQ(sh("cat small/file"), "old\n");
}

TEST_F(Files, AUserHasOnlyTheirOwnRights) {
  sh("mkdir -m 777 open; echo root > open/locked; echo s > secret; chmod 600 secret");
  sh("echo a long old text > shared; chmod 666 shared");
  as_nobody_ = true;
  EXPECT_THAT(read("secret"), FailsWith(ErrorCode::permission_denied, "secret"));
  EXPECT_THAT(write("new", "x"), FailsWith(ErrorCode::permission_denied, "new"));
  EXPECT_THAT(write("open/locked", "x"), FailsWith(ErrorCode::permission_denied, "open/locked"));
  EXPECT_THAT(write("shared", "new"), Succeeds());
  EXPECT_EQ(sh("cat open/locked shared; stat -c ' %u %a' shared"), "root\nnew 0 666\n");
}

TEST_F(Files, OnlyRegularFilesAreReadOrWritten) {
  sh("mkdir dir; mkfifo fifo; mknod zero c 1 5; ln -s loop loop; touch file");
  for (const char* path : {"dir", "fifo", "zero", "loop", "file/x"}) {
    EXPECT_THAT(read(path), FailsWith(ErrorCode::invalid_request, path));
    EXPECT_THAT(write(path, "x"), FailsWith(ErrorCode::invalid_request, path));
  }
  EXPECT_THAT(read("absent"), FailsWith(ErrorCode::not_found, "absent"));
  EXPECT_THAT(write("absent/", "x"), FailsWith(ErrorCode::invalid_request, "absent/"));
}

TEST_F(Files, ProcFilesReadButCannotFakeAFault) {
  EXPECT_THAT(read("/proc/meminfo").data, testing::HasSubstr("MemTotal"));
  EXPECT_THAT(read("/proc/self/mem"), FailsWith(ErrorCode::invalid_request, "mem"));
}

TEST_F(Files, NoCallFollowsAMagicLink) {
  sh("mkdir outside; echo secret > outside/file");
  const Fd outside = open_dir(AT_FDCWD, "outside").value();
  sh("ln -s " + path_of(outside.get()) + " planted");
  for (const FrameType type :
       {FrameType::stat, FrameType::list_dir, FrameType::move, FrameType::remove,
        FrameType::read_file, FrameType::write_file, FrameType::download, FrameType::upload}) {
    EXPECT_THAT(call(type, {.path = "planted/file", .destination = "stolen"}),
                FailsWith(ErrorCode::invalid_request, "symbolic links"));
  }
  EXPECT_EQ(sh("cat outside/*"), "secret\n");
}

TEST_F(Files, StatAndListDescribeLinksThemselves) {
  sh("mkdir d d/sub; printf abc > d/file; touch -d @1234.5 d/file; ln -s file d/link; ln -s d l");
  const auto link = wire::decode<FileInfo>(call(FrameType::stat, {.path = "d/link"}).payload);
  EXPECT_EQ(link->name.data, "link");
  EXPECT_EQ(link->kind, FileKind::symlink);
  EXPECT_EQ(link->link_target.data, "file");
  const Reply listed = call(FrameType::list_dir, {.path = "l"});
  const auto items = wire::decode<Listing<FileInfo>>(listed.payload)->items;
  ASSERT_EQ(items.size(), 3);
  EXPECT_EQ(items[0].name.data, "file");
  EXPECT_EQ(items[0].size, 3);
  EXPECT_EQ(items[0].mode, 0644);
  EXPECT_EQ(items[0].modified_at, 1234.5);
  EXPECT_EQ(items[2].kind, FileKind::directory);
}

TEST_F(Files, RemovalNeedsLeaveForATreeAndFollowsNoLink) {
  sh("mkdir keep tree; touch keep/file; ln -s ../keep tree/link; cd tree; seq 3000 | xargs touch");
  EXPECT_THAT(call(FrameType::remove, {.path = "tree"}),
              FailsWith(ErrorCode::invalid_request, "not empty"));
  EXPECT_THAT(call(FrameType::remove, {.path = "tree/.", .recursive = true}),
              FailsWith(ErrorCode::invalid_request, "tree/."));
  EXPECT_THAT(call(FrameType::remove, {.path = "tree", .recursive = true}), Succeeds());
  EXPECT_THAT(call(FrameType::remove, {.path = "tree"}), FailsWith(ErrorCode::not_found, "tree"));
  EXPECT_EQ(sh("find ."), ".\n./keep\n./keep/file\n");
}

TEST_F(Files, ATreeOfAnyDepthIsRemovedButNotDownloaded) {
  const test::MemoryCap cap(8);
  sh("mkdir -p $(yes d/ | head -1000 | tr -d '\\n')");
  EXPECT_THAT(download("d"), FailsWith(ErrorCode::invalid_request, "deep"));
  EXPECT_THAT(call(FrameType::remove, {.path = "d", .recursive = true}), Succeeds());
  EXPECT_EQ(sh("ls -A"), "");
}

TEST_F(Files, ATreeMovesAcrossFileSystemsWholeOrNotAtAll) {
  mount_tmpfs("other", "1m");
  sh("mkdir -p t/sub; echo a > t/sub/f; chown 5:6 t/sub/f; chmod 2750 t/sub/f; ln -s sub t/l");
  const std::string describe = "; find . -printf '%p %y %m %U:%G %T@ %l\\n' | sort; cat sub/f";
  const std::string before = sh("cd t" + describe);
  ASSERT_THAT(call(FrameType::move, {.path = "t", .destination = "other/u"}), Succeeds());
  EXPECT_EQ(sh("cd other/u" + describe), before);
  sh("head -c 2M /dev/zero > big");
  EXPECT_THAT(call(FrameType::move, {.path = "big", .destination = "other/big"}),
              FailsWith(ErrorCode::quota_exceeded, "other/big"));
  EXPECT_EQ(sh("ls -A . other"), ".:\nbig\nother\n\nother:\nu\n");
}

}  // namespace
}  // namespace dsec::guest
