#pragma once

#include "model/fields.h"
#include "model/protection.h"

// What a node and dsec-init, the first process of a microVM, say to each other.
namespace dsec::wire {

// The machine's own network, within the range that the gateway keeps.
inline constexpr const char* machine_network = "198.18.1.0/24";
inline constexpr const char* machine_router = "198.18.1.2";
inline constexpr const char* machine_address = "198.18.1.15";

// Of the memory device that holds all layers, in bytes. With one disk for each, only the order
// counts.
struct Extent {
  int64_t start = 0;
  int64_t size = 0;

  static void fields(auto& self, auto&& visit) {
    visit("start", self.start);
    visit("size", self.size);
  }
};

struct MachineLayer {
  Extent metadata;
  Extent data;  // empty if it has no file contents

  static void fields(auto& self, auto&& visit) {
    visit("metadata", self.metadata);
    visit("data", self.data);
  }
};

// The file of this name in the initrd. Machines with the same order can share a template.
inline constexpr const char* boot_order_name = "order";
struct BootOrder {
  bool layers_are_memory = true;
  MachineLayer system;  // the bundle's, with the kernel's modules
  std::vector<MachineLayer> images;
  std::vector<MachineLayer> snapshots;
  int64_t cpu_count = 1;
  int64_t memory_bytes = 0;
  int64_t pids = 0;
  int64_t shm_size_mb = 0;
  bool is_container = false;  // root is a container's, and not the kernel's own
  ProtectedPaths protected_paths;
  std::string resolver_configuration;
  double reclaim_seconds = 0;  // page cache that is unused for so long is given back; 0: never

  static void fields(auto& self, auto&& visit) {
    visit("layers_are_memory", self.layers_are_memory);
    visit("system", self.system);
    visit("images", self.images);
    visit("snapshots", self.snapshots);
    visit("cpu_count", self.cpu_count);
    visit("memory_bytes", self.memory_bytes);
    visit("pids", self.pids);
    visit("shm_size_mb", self.shm_size_mb);
    visit("is_container", self.is_container);
    visit("protected_paths", self.protected_paths);
    visit("resolver_configuration", self.resolver_configuration);
    visit("reclaim_seconds", self.reclaim_seconds);
  }
};

struct Wake {
  double unix_seconds = 0;
  std::string seed;

  static void fields(auto& self, auto&& visit) {
    visit("unix_seconds", self.unix_seconds);
    visit("seed", self.seed);
  }
};

struct MachineGauge {
  int64_t memory_kills = 0;
  int64_t refused_forks = 0;
  int64_t pids = 0;
  int64_t disk_bytes = 0;
  bool disk_is_full = false;

  static void fields(auto& self, auto&& visit) {
    visit("memory_kills", self.memory_kills);
    visit("refused_forks", self.refused_forks);
    visit("pids", self.pids);
    visit("disk_bytes", self.disk_bytes);
    visit("disk_is_full", self.disk_is_full);
  }
};

// A file of the overlay's upper directory, with ids as a container's would have on the host. A
// regular one is followed by `data` frames, each an offset of 8 bytes and what lies there. A
// directory comes once to be made, and once more, after its entries, with no name.
struct DiskEntry {
  std::string directory;  // as "/a/b"; the root's is empty
  std::string name;
  int64_t mode = 0;
  int64_t uid = 0;
  int64_t gid = 0;
  int64_t mtime = 0;
  int64_t mtime_nanoseconds = 0;
  int64_t size = 0;
  int64_t device = 0;
  std::string link_target;
  std::string same_as;  // the path of an earlier entry, of which this is another name
  StringMap xattrs;

  static void fields(auto& self, auto&& visit) {
    visit("directory", self.directory);
    visit("name", self.name);
    visit("mode", self.mode);
    visit("uid", self.uid);
    visit("gid", self.gid);
    visit("mtime", self.mtime);
    visit("mtime_nanoseconds", self.mtime_nanoseconds);
    visit("size", self.size);
    visit("device", self.device);
    visit("link_target", self.link_target);
    visit("same_as", self.same_as);
    visit("xattrs", self.xattrs);
  }
};

}  // namespace dsec::wire
