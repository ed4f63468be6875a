#include "backends/container/overlay_comparison.h"

#include "backends/container/file_attributes.h"
#include "backends/container/file_lookup.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::backends {

namespace erofs = layers::erofs;

Result<std::vector<Difference>> OverlayComparison::differences(const Scope& scope) {
  return DifferenceFinder(trees_, scope, job_.may_go_on).find();
}

Result<OverlayComparison::Place> OverlayComparison::locate(const Fd& root,
                                                           const std::string& path) {
  const size_t slash = path.rfind('/');
  Place place = {.name = path == "/" ? "." : path.substr(slash + 1)};
  DSEC_ASSIGN(place.dir, open_beneath(root, path.substr(0, slash)));
  DSEC_ASSIGN(place.status, status_of(place.dir, place.name));
  return place;
}

Result<OverlayComparison::Place> OverlayComparison::locate(const Difference& difference,
                                                           Side side) const {
  if (side == Side::before) return locate(trees_.baseline, difference.path);
  return difference.source.empty() ? locate(trees_.upper, difference.path)
                                   : locate(trees_.lower, difference.source);
}

Result<std::optional<erofs::Attributes>> OverlayComparison::in_baseline(const std::string& path) {
  const Result<Place> place = locate(trees_.baseline, path);
  if (failed_with(place, ENOENT) || failed_with(place, ENOTDIR) || failed_with(place, ELOOP))
    return std::nullopt;
  if (!place) return with_context(place.error(), quote(path));
  return attributes_of(place->dir, place->name, place->status);
}

Result<std::string> OverlayComparison::read(const Difference& difference, Side side) {
  DSEC_TRY(job_.may_go_on());
  DSEC_ASSIGN(const Place place, locate(difference, side));
  if (S_ISLNK(place.status.st_mode)) {
    DSEC_ASSIGN(erofs::Attributes attributes, attributes_of(place.dir, place.name, place.status));
    return std::move(attributes.link_target);
  }
  DSEC_ASSIGN(const Fd file,
              open_at(place.dir.get(), place.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  return read_all(file.get(), place.status.st_size);
}

Result<Comparison::Inode*> OverlayComparison::copy(const Difference& difference, Side side,
                                                   Inode& parent) {
  DSEC_TRY(job_.may_go_on());
  DSEC_ASSIGN(const Place place, locate(difference, side));
  Result<Inode*> copied = blamed_on_sandbox(copy_from(place, parent));
  if (copied) return copied;
  // That failure is not about this file.
  DSEC_TRY(job_.may_go_on());
  return with_context(copied.error(), quote(difference.path));
}

Result<Comparison::Inode*> OverlayComparison::copy_from(const Place& place, Inode& parent) {
  if (S_ISDIR(place.status.st_mode)) {
    DSEC_ASSIGN(erofs::Attributes attributes, attributes_of(place.dir, place.name, place.status));
    return copier_.add(parent, place.name, std::move(attributes));
  }
  DSEC_TRY(copier_.copy(place.dir, place.name, place.status, parent));
  return parent.child(place.name);
}

}  // namespace dsec::backends
