#include "base/file.h"
#include "guest/transfer/tar_writer.h"
#include "guest/transfer_fixture.h"

namespace dsec::guest {
namespace {

class Tar : public TransferTest {
 protected:
  static void make_tree() {
    sh(R"(mkdir -p tree/empty tree/shut; cd tree
      long=$(printf %0150d 0); mkdir -p $long/$long; echo deep > $long/$long/$long
      head -c 700001 /dev/urandom > big; : > nothing; echo x > "$(printf 'odd\351\n name')$long"
      echo run > shut/tool; chmod 4711 shut/tool; ln shut/tool hard; ln $long/$long/$long hard2
      ln -s $long/$long link; ln -s /absent absolute
      find . -exec touch -h -d @1000000000 {} +; touch -d @-86400 nothing; touch -d @9000000000 big
      chmod 555 shut; chmod 750 .)");
  }

  static std::string describe(const std::string& path) {
    return sh("cd " + path + "; find . -printf '%p %y %m %n %T@ %l\\n' | sort;" +
              "find . -type f -exec md5sum {} + | sort");
  }

  static std::string archive_of(const std::vector<TarEntry>& entries) {
    std::string tar;
    for (const TarEntry& entry : entries) tar += tar_header_for(entry);
    return tar + std::string(tar_end_size, '\0');
  }
};

TEST_F(Tar, GnuTarReadsADownload) {
  make_tree();
  ASSERT_TRUE(write_file(AT_FDCWD, "out.tar", download("tree").data));
  sh("mkdir copy; tar -C copy -xf out.tar --warning=no-timestamp --warning=no-unknown-keyword");
  EXPECT_EQ(describe("copy"), describe("tree"));
  EXPECT_EQ(sh("tar -tf out.tar --occurrence=1 --no-recursion ."), ".\n");
}

TEST_F(Tar, AnUploadReadsWhatGnuTarWrites) {
  make_tree();
  frame_size_ = 999;
  for (const std::string format : {"gnu", "pax"}) {
    ASSERT_THAT(upload(format, sh("tar -C tree -c --format=" + format + " .")), Succeeds());
    EXPECT_EQ(describe(format), describe("tree"));
  }
}

TEST_F(Tar, OnlyAnExactTarGivesOwners) {
  sh("mkdir -p tree/sub plain/sub exact/sub; touch tree/sub/file; chmod 711 tree/sub");
  const std::string pack = "tar -C tree -c --format=pax --pax-option=uid:=7,gid:=8";
  ASSERT_THAT(upload("plain", sh(pack + " sub")), Succeeds());
  ASSERT_THAT(upload("exact", sh(pack + ",DSEC.exact=1 sub")), Succeeds());
  EXPECT_EQ(sh("stat -c %u:%g exact/sub exact/sub/file; stat -c %a exact/sub"), "7:8\n7:8\n711\n");
  EXPECT_EQ(sh("find plain -uid 7 -o -perm 711"), "");
}

TEST_F(Tar, UstarPrefixesAndPaxFractionsAreRead) {
  const std::string path = std::string(90, 'a') + "/" + std::string(90, 'b');
  sh("mkdir " + path.substr(0, 90) + "; touch -d @-1.25 f; echo x > " + path);
  ASSERT_THAT(upload("out", sh("tar -c --format=ustar " + path)), Succeeds());
  ASSERT_THAT(upload("out", sh("tar -c --format=pax f")), Succeeds());
  EXPECT_EQ(sh("cat out/" + path + "; stat -c %y out/f"), "x\n" + sh("stat -c %y f"));
}

TEST_F(Tar, LargeNumbersGoIntoPaxRecords) {
  const TarEntry huge = {.name = "huge", .size = 9 * GiB, .uid = 4'000'000'000};
  ASSERT_TRUE(write_file(AT_FDCWD, "head.tar", tar_header_for(huge)));
  EXPECT_THAT(sh("tar -tvf head.tar 2>&1 || true"), testing::HasSubstr("4000000000/0 9663676416"));
}

TEST_F(Tar, AUserCanUploadReadOnlyDirectories) {
  make_tree();
  sh("mkdir -m 777 open");
  as_nobody_ = true;
  ASSERT_THAT(upload("open/copy", sh("tar -C tree -c .")), Succeeds());
  EXPECT_EQ(describe("open/copy"), describe("tree"));
}

TEST_F(Tar, AMergeLeavesWhatExistsAlone) {
  sh("mkdir -m 1777 to; mkdir -p to/usr/lib; ln -s usr/lib to/lib; echo k > to/kept;"
     "echo old > to/file; chown 7:7 to/file;"
     "mkdir -m 700 from from/lib from/usr from/new; echo so > from/lib/so; echo new > from/file");
  owner_ = {1000, 1000};
  ASSERT_THAT(upload("to", sh("tar -C from -c .")), Succeeds());
  EXPECT_EQ(sh("cd to; cat kept file usr/lib/so; stat -c '%n %a %u' . usr new file lib lib/so"),
            "k\nnew\nso\n. 1777 0\nusr 755 0\nnew 700 1000\nfile 644 7\nlib 777 0\n"
            "lib/so 644 1000\n");
}

TEST_F(Tar, AMergeReachesOtherFileSystems) {
  mount_tmpfs("mounted", "1m");
  ASSERT_THAT(upload(".", archive_of({{.name = "mounted/dir/file"}})), Succeeds());
  EXPECT_EQ(sh("find mounted -type f"), "mounted/dir/file\n");
}

TEST_F(Tar, AConflictChangesNothing) {
  sh("mkdir -p to/dir; touch to/file");
  EXPECT_THAT(upload("to", archive_of({{.name = "a"}, {.name = "dir"}, {.name = "z"}})),
              FailsWith(ErrorCode::invalid_request, "to/dir"));
  EXPECT_THAT(upload("to", archive_of({{.name = "a"}, {.name = "file/x"}, {.name = "z"}})),
              FailsWith(ErrorCode::invalid_request, "to/file"));
  EXPECT_EQ(sh("ls -A to"), "dir\nfile\n");
}

TEST_F(Tar, EntriesThatClimbOutAreRefusedByName) {
  const std::string here = sh("mkdir outside; echo kept > outside/file; printf %s $PWD");
  const TarEntry link = {.name = "link", .type = TarType::symlink, .link = here + "/outside"};
  const std::vector<TarEntry> bad = {
      {.name = "../escaped"},
      {.name = "a/../../../escaped"},
      {.name = here + "/escaped"},
      {.name = "link/escaped"},
      {.name = "link", .type = TarType::directory},
      {.name = "up", .type = TarType::hard_link, .link = "../../outside/file"},
      {.name = "through", .type = TarType::hard_link, .link = "link/file"},
      {.name = "device", .type = TarType::character_device}};
  for (const TarEntry& entry : bad) {
    EXPECT_THAT(upload("to", archive_of({link, entry})),
                FailsWith(ErrorCode::invalid_request, entry.name));
    EXPECT_EQ(sh("find . -printf '%p\\n'; stat -c %h outside/file"),
              ".\n./outside\n./outside/file\n1\n");
  }
}

TEST_F(Tar, ALaterEntryReplacesALinkAndNotItsTarget) {
  const std::string here = sh("echo kept > victim; printf %s $PWD");
  const TarEntry link = {.name = "name", .type = TarType::symlink, .link = here + "/victim"};
  ASSERT_THAT(upload("to", archive_of({link, {.name = "name"}})), Succeeds());
  EXPECT_EQ(sh("cat victim; stat -c %F to/name"), "kept\nregular empty file\n");
}

TEST_F(Tar, ADamagedArchiveChangesNothing) {
  const std::string good = sh("seq 1000 > a; echo b > b; tar -c -b1 --format=pax a b; rm a b");
  for (size_t size = 0; size <= good.size() - tar_end_size; size += 256) {
    EXPECT_THAT(upload("x/y", good.substr(0, size)),
                FailsWith(ErrorCode::invalid_request, "truncated"));
  }
  const auto changed = [&](size_t at, const std::string& bytes) {
    return std::string(good).replace(at, bytes.size(), bytes);
  };
  EXPECT_THAT(upload("x", changed(1024, "?")), FailsWith(ErrorCode::invalid_request, "checksum"));
  EXPECT_THAT(upload("x", changed(512, "99999")),
              FailsWith(ErrorCode::invalid_request, "pax record"));
  EXPECT_THAT(upload("x", changed(1024, std::string(512, '\0'))),
              FailsWith(ErrorCode::invalid_request, "end marker"));
  EXPECT_THAT(upload("x", sh("seq 9999 | gzip")),
              FailsWith(ErrorCode::invalid_request, "uncompressed"));
  EXPECT_THAT(upload("x", sh("truncate -s 1M s; tar -c --sparse --format=pax s; rm s")),
              FailsWith(ErrorCode::invalid_request, "sparse"));
  send_end_ = false;
  EXPECT_THAT(upload("x", good), FailsWith(ErrorCode::platform_fault, "cut off"));
  EXPECT_EQ(sh("ls -A"), "");
}

TEST_F(Tar, ADownloadPassesOverSpecialFiles) {
  sh("mkdir tree; mkfifo tree/fifo; mknod tree/zero c 1 5; touch tree/file; ln -s tree link");
  ASSERT_TRUE(write_file(AT_FDCWD, "out.tar", download("link").data));
  EXPECT_EQ(sh("tar -tf out.tar"), ".\n./file\n");
  EXPECT_THAT(download("tree/fifo"), FailsWith(ErrorCode::invalid_request, "not a regular file"));
}

TEST_F(Tar, AFileThatChangesSizeKeepsTheArchiveValid) {
  for (const std::string size : {"1", "16M"}) {
    sh("head -c 8M /dev/zero > file");
    after_first_data_ = [&] { sh("truncate file -s " + size); };
    ASSERT_TRUE(write_file(AT_FDCWD, "out.tar", download("file").data));
    EXPECT_EQ(sh("tar -xOf out.tar | wc -c"), "8388608\n");
  }
}

TEST_F(Tar, AProcFileIsDownloadedWithItsContent) {
  ASSERT_TRUE(write_file(AT_FDCWD, "out.tar", download("/proc/version").data));
  EXPECT_EQ(sh("tar -xOf out.tar"), sh("cat /proc/version"));
}

}  // namespace
}  // namespace dsec::guest
