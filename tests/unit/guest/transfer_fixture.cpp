#include "guest/transfer_fixture.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>

#include "base/file.h"

namespace dsec::guest {

using wire::FrameType;

void TransferTest::SetUp() {
  root_ = testing::TempDir() + "dsec-transfer-XXXXXX";
  ASSERT_NE(mkdtemp(root_.data()), nullptr);
  ASSERT_EQ(chmod(root_.c_str(), 0755), 0);
  ASSERT_EQ(chdir(root_.c_str()), 0);
  umask(022);
}

void TransferTest::TearDown() {
  EXPECT_EQ(sh("find . -name '.dsec-*'"), "");
  for (const std::string& path : mounts_) EXPECT_EQ(umount(path.c_str()), 0);
  ASSERT_EQ(chdir("/"), 0);
  sh("rm -r " + root_);
}

std::string TransferTest::sh(const std::string& script) {
  FILE* output = popen(("set -e; export LC_ALL=C; " + script).c_str(), "r");
  std::string text = read_all(fileno(output), GiB).value();
  EXPECT_EQ(pclose(output), 0) << script;
  return text;
}

void TransferTest::mount_tmpfs(const std::string& path, const std::string& size) {
  ASSERT_EQ(unshare(CLONE_NEWNS), 0);
  ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
  ASSERT_EQ(mkdir(path.c_str(), 0755), 0);
  ASSERT_EQ(mount("tmpfs", path.c_str(), "tmpfs", 0, ("size=" + size).c_str()), 0);
  mounts_.push_back(path);
}

TransferTest::Reply TransferTest::call(FrameType type, const FileRequest& request,
                                       std::string_view input) {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
  const pid_t worker = fork();
  close(ends[worker == 0 ? 0 : 1]);
  if (worker == 0) {
    if (as_nobody_ && (setgid(nobody.gid) != 0 || setuid(nobody.uid) != 0)) _exit(1);
    wire::BlockingLink link{Fd(ends[1])};
    serve_file_call(link, type, request, as_nobody_ ? nobody : owner_);
    _exit(0);
  }
  wire::BlockingLink link{Fd(ends[0])};
  Reply reply = converse(link, type, input);
  int status = -1;
  waitpid(worker, &status, 0);
  EXPECT_EQ(status, 0);
  return reply;
}

TransferTest::Reply TransferTest::converse(wire::BlockingLink& link, FrameType type,
                                           std::string_view input) {
  if (type == FrameType::write_file || type == FrameType::upload) {
    while (!input.empty() && link.send(FrameType::data, input.substr(0, frame_size_))) {
      input.remove_prefix(std::min(input.size(), frame_size_));
    }
    if (send_end_) best_effort(link.send(FrameType::end));
    shutdown(link.fd(), SHUT_WR);
  }
  Reply reply;
  std::vector<FrameType> seen;
  for (wire::Frame frame; link.receive(frame);) {
    seen.push_back(frame.type);
    if (frame.type == FrameType::ok) reply.payload = frame.payload;
    if (frame.type == FrameType::error) reply.error = wire::decode<Error>(frame.payload).value();
    if (frame.type == FrameType::data) reply.data += frame.payload;
    if (!reply.data.empty() && after_first_data_) std::exchange(after_first_data_, nullptr)();
  }
  if (!reply.error) {
    const bool streams = type == FrameType::read_file || type == FrameType::download;
    EXPECT_EQ(seen.at(0), FrameType::ok);
    EXPECT_EQ(seen.back(), streams ? FrameType::end : FrameType::ok);
  }
  return reply;
}

}  // namespace dsec::guest
