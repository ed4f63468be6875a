#include "jail/overlay.h"

#include <ranges>
#include <set>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/mount.h"

namespace dsec::jail {
namespace {

// The older call takes a page of options, but only onto a mount point.
Result<Fd> mount_with_long_options(const std::vector<std::string>& options,
                                   const std::string& disk) {
  const std::string target = disk + "/work";
  DSEC_TRY(mount_new("overlay", "overlay", target, MS_NODEV | MS_NOATIME, join(options, ",")));
  Result<Fd> detached = DSEC_SYS_FD(
      "open_tree", open_tree(AT_FDCWD, target.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  DSEC_TRY(DSEC_SYS("unmount", umount2(target.c_str(), MNT_DETACH)));
  return detached;
}

}  // namespace

Result<Fd> mount_overlay(const Keeper& keeper, const std::vector<LayerMounts::Held>& layers,
                         const std::string& disk) {
  // Overlayfs refuses a layer twice, and its higher place hides all that the lower would show.
  std::string lower = "0";
  std::set<std::string_view> placed;
  for (const LayerMounts::Held& layer : std::views::reverse(layers)) {
    if (placed.insert(layer->name).second) lower += ":" + layer->name;
  }
  // redirect_dir lets a directory of the image be renamed; xino gives all files one device number.
  std::vector<std::string> options = {"lowerdir=" + lower,
                                      "upperdir=" + disk + "/upper",
                                      "workdir=" + disk + "/work",
                                      "redirect_dir=on",
                                      "xino=on",
                                      "index=off",
                                      "metacopy=off",
                                      "volatile"};

  Fd root;
  DSEC_TRY(keeper.visit([&]() -> Result<> {
    if (lower.size() > longest_mount_option) {
      DSEC_ASSIGN(root, mount_with_long_options(options, disk));
    } else {
      options.emplace_back("source=overlay");
      DSEC_ASSIGN(root, mount_detached("overlay", options, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME));
    }
    return {};
  }));
  return root;
}

}  // namespace dsec::jail
