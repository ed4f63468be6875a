#pragma once

#include <sys/stat.h>

#include "base/fd.h"
#include "layers/catalog_fixture.h"

namespace dsec::layers {

// Shows images as the kernel reads them. Needs root; mounts only in a namespace of its own.
class MountedFixture : public CatalogFixture {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Imports `source`, checks each layer with fsck.erofs, and stacks them with overlayfs on root_.
  void mount_image(const std::string& source);
  void mount_tar(const std::vector<Member>& members);

  // `path` is relative to root_, and a last symbolic link is not followed.
  struct stat status(const std::string& path) const;
  std::string read(const std::string& path) const { return contents_of(root_ + path); }
  std::vector<std::string> list(const std::string& path) const;
  StringMap xattrs(const std::string& path) const;

  const std::string root_ = dir_ + "/root/";

 private:
  void mount_at(const std::string& target, const std::string& source, const char* type,
                const std::string& options);
  // A new loop device, which every supported kernel can mount.
  std::string device_for(const std::string& path);

  std::vector<std::string> mounts_;
  std::vector<std::pair<int, Fd>> loop_devices_;
};

}  // namespace dsec::layers
