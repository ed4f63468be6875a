#pragma once

#include <sys/types.h>

#include "http/scratch_dir.h"
#include "layers/scripted_server.h"
#include "layers/store/object_store.h"
#include "support_program.h"

// The things that stores are tested on.
namespace dsec::layers {

using test::SupportProgram;

// Two hosts' mounts of a file system like 3FS. The test fails if it uses what 3FS lacks.
class QuirkyFs {
 public:
  QuirkyFs() = default;
  QuirkyFs(const QuirkyFs&) = delete;
  QuirkyFs& operator=(const QuirkyFs&) = delete;
  ~QuirkyFs();

  std::string mount_of(int host) const;
  // "fail-fsync", "fail-close" or "down".
  void set_fault(const std::string& name, bool on) const;
  // "opened" or "violations". Empties it.
  std::string take_log(const std::string& name) const;

 private:
  test::ScratchDir folder_;
  SupportProgram program_{"quirky_fs", folder_.path};
};

// The keys of the tests' SeaweedFS, and none of the user's settings.
ScopedVariables::Values test_aws_variables();

// Starts it at the first call.
std::string seaweedfs_endpoint();

}  // namespace dsec::layers
