#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "model/fields.h"
#include "model/protection.h"

// Messages with descriptors, over SOCK_SEQPACKET, between the server and its helper processes.
namespace dsec::jail {

// Where a helper finds its socket.
inline constexpr int helper_socket = 3;

inline constexpr size_t most_descriptors = 16;  // in one message

struct Message {
  std::string bytes;
  std::vector<Fd> descriptors;
};

Result<> send_message(int socket, std::string_view bytes, std::span<const int> descriptors = {});

// The peer's end is the error ECONNRESET.
Result<Message> receive_message(int socket);

// A helper's verdict on a step. `await_report` gives up on a helper that is stuck.
void send_report(int socket, const Result<>& outcome);
Result<> await_report(int socket);

// To a spawner. The descriptors: the cell's own socket, the guest's cgroup, then one for each of
// `numbers`, which says where the guest expects it.
struct SpawnOrder {
  std::vector<int64_t> numbers;
  // For a slot of FnCall, the cgroup is the slot's own, and the rest are v1 `tasks` files to join.
  std::optional<int64_t> slot_cpu_count;
  bool is_warden = false;  // of a virtual machine, in place of a guest

  static void fields(auto& self, auto&& visit) {
    visit("numbers", self.numbers);
    visit("slot_cpu_count", self.slot_cpu_count);
    visit("is_warden", self.is_warden);
  }
};

// To a warden. The descriptors: its root, its network namespace, and files for the VMM's output,
// its errors and its wait status. Further messages bring those that the VMM gets, from 3 on.
struct VmmOrder {
  std::vector<std::string> argv;
  std::vector<std::string> env;
  int64_t descriptor_count = 0;
  int64_t largest_file_bytes = 0;
  bool uses_kvm = false;
  std::optional<int64_t> input;  // which of those descriptors is its standard input too

  static void fields(auto& self, auto&& visit) {
    visit("argv", self.argv);
    visit("env", self.env);
    visit("descriptor_count", self.descriptor_count);
    visit("largest_file_bytes", self.largest_file_bytes);
    visit("uses_kvm", self.uses_kvm);
    visit("input", self.input);
  }
};

// To a waiting slot. The descriptors: its root, its input, its output, and the program unless
// `argv` names one in that root.
struct StarterOrder {
  std::vector<std::string> argv;
  StringMap env;
  int64_t stack_bytes = 0;

  static void fields(auto& self, auto&& visit) {
    visit("argv", self.argv);
    visit("env", self.env);
    visit("stack_bytes", self.stack_bytes);
  }
};

// To a waiting cell, with the descriptor of its root mount.
struct LaunchOrder {
  int64_t cpu_count = 0;
  int64_t shm_size_mb = 0;
  ProtectedPaths protected_paths;
  bool merges_pages = false;

  static void fields(auto& self, auto&& visit) {
    visit("cpu_count", self.cpu_count);
    visit("shm_size_mb", self.shm_size_mb);
    visit("protected_paths", self.protected_paths);
    visit("merges_pages", self.merges_pages);
  }
};

}  // namespace dsec::jail
