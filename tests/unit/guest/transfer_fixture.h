#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "guest/transfer/serve.h"

namespace dsec::guest {

// Makes file calls as the node does: over a socket, to a forked worker. Each test runs in an empty
// directory of its own.
class TransferTest : public testing::Test {
 protected:
  static constexpr Owner nobody = {65534, 65534};

  struct Reply {
    std::optional<Error> error;
    std::string payload;  // of `ok`
    std::string data;
  };

  void SetUp() override;
  void TearDown() override;

  Reply call(wire::FrameType type, const FileRequest& request, std::string_view input = {});
  Reply write(const std::string& path, std::string_view content) {
    return call(wire::FrameType::write_file, {.path = path}, content);
  }
  Reply read(const std::string& path) { return call(wire::FrameType::read_file, {.path = path}); }
  Reply upload(const std::string& path, std::string_view tar) {
    return call(wire::FrameType::upload, {.path = path}, tar);
  }
  Reply download(const std::string& path) {
    return call(wire::FrameType::download, {.path = path});
  }

  // The output of a script that must succeed.
  static std::string sh(const std::string& script);

  // Gives the test a small file system at `path`, in a mount namespace of this process's own.
  void mount_tmpfs(const std::string& path, const std::string& size);

  Owner owner_;
  bool as_nobody_ = false;
  bool send_end_ = true;
  size_t frame_size_ = wire::max_data_payload;
  std::function<void()> after_first_data_;

 private:
  Reply converse(wire::BlockingLink& link, wire::FrameType type, std::string_view input);

  std::string root_;
  std::vector<std::string> mounts_;
};

// NOLINTBEGIN(readability-identifier-naming): named as GoogleMock's own matchers are
MATCHER(Succeeds, "") {
  if (arg.error) *result_listener << arg.error->message;
  return !arg.error;
}

MATCHER_P2(FailsWith, code, text, "") {
  if (!arg.error) return false;
  *result_listener << name_of(arg.error->code) << ": " << arg.error->message;
  return arg.error->code == code && arg.error->message.contains(text);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace dsec::guest
